"""Erasing decisions from the log, and from everything that was made of it."""
