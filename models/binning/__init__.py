"""The bins of a scorecard, found from the data or stated by an analyst."""
