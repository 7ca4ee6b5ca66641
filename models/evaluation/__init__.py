"""What a version and a policy do to applicants: cut-offs, fairness, swap sets and vintages."""
