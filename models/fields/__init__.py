"""The fields that a model scores, their shapes, and what a request may send for them."""
