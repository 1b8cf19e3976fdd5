"""Calling the provider of a route, and others if it fails."""
