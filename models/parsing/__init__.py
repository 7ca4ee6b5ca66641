"""Values as people type them, and the typed table that they become."""
