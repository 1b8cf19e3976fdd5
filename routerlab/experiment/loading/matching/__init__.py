"""Step 3 of loading: decide which rows belong to the same model, variant and input."""
