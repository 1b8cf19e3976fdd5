"""Training a kev checkpoint."""
