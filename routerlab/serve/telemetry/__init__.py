"""Step 4 of a request: counting it and recording it."""
