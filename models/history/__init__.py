"""A monthly loan history: its rolls, how it matures, and the sample that it labels."""
