"""What a model reads: typed tables, the input schema and encoders."""
