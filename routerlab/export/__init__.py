"""Saving a router with its config, and loading it: the only bridge from notebook to endpoint."""
