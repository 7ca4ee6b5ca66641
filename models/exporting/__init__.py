"""A stored model, written out so that other software scores as it does."""
