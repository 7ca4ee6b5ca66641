"""An analyst's work between training jobs: analysis, editing bins, and validation."""
