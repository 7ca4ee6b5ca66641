"""Models by name: their immutable versions, which one is live, and their policies."""
