"""The decision log as the next training table."""
