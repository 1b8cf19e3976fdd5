"""Choosing the route of a request. Nothing here reads a clock, a file or the network."""
