"""Learning terms from training rows, and applying them to any rows."""
