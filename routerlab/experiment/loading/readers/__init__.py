"""Step 1 of loading: read each source as tables. `contract.py` says how to add a format."""
