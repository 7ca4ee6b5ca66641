"""A model file from another tool or another installation, read into Riskplane's own components."""
