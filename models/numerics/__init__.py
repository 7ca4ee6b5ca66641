"""Kernels, losses and solvers that the estimators share."""
