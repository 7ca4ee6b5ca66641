"""Credit models: arrays and tables in, numbers out."""
