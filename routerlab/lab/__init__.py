"""Charts, the explorer and the report. They draw what `evaluation` measures."""
