"""One learner for each family of algorithms. The catalog names the one that an algorithm uses."""
