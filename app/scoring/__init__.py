"""From an applicant to a logged decision."""
