"""Routing by kev, in each of its three methods."""
