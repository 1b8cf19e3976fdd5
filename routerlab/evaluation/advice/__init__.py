"""What to run: keep the model in use, switch to another, or route. Numbers only."""
