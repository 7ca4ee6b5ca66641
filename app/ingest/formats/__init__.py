"""One reader for each file format. Each yields the same batches of text cells."""
