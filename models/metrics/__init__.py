"""Statistics on plain arrays: ranking, calibration, drift and back-tests."""
