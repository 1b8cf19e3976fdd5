"""A study in one file: its results, its routers, what they forecast, and the working point."""
