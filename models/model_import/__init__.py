"""A model file from another tool or installation, read into Riskplane's own components."""
