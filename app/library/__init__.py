"""What `import riskplane` offers."""
