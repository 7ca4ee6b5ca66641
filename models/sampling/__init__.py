"""The rows, outcomes and weights that a job learns from."""
