"""Step 3 of a request: calling the route, and others if it fails."""
