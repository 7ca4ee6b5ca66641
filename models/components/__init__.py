"""The additive components of a stored model, each with exact per-field contributions."""
