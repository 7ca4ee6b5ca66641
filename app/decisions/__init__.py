"""The decision log: written before each answer, then read, replayed and erased."""
