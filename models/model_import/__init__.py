"""A model file from another tool or another installation, read into our own terms."""
