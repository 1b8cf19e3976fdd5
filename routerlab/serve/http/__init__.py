"""Step 1 of a request: admitting the client and reading its body."""
