"""What a policy or a version would do to past applicants. Nothing here is logged."""
