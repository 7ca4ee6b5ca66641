"""Training jobs: queued by the API, run by workers, one subprocess a fit."""
