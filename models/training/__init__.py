"""From a table to judged, calibrated models."""
