"""A model at an address: its settings, its price, and calling it."""
