"""The decision log: written before each answer, then read and reviewed."""
