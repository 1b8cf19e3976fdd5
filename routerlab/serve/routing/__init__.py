"""Step 2 of a request: deciding which route takes it."""
