"""The additive terms of a stored model, each with exact per-field contributions."""
