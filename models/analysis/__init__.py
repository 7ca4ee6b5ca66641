"""What a table's columns say about its outcome, before any model is trained."""
