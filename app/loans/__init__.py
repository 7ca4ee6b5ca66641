"""The loans that decisions became: what lenders report of them, and what follows from it."""
