"""How good, fair and stable a model is."""
