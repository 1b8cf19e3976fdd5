"""Asking a trained router, or kev, which route suits a text."""
