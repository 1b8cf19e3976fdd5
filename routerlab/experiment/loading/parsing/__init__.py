"""Step 2 of loading: parse the tables' cells into rows of results. Start at `parse.py`."""
