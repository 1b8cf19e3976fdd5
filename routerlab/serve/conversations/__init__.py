"""Remembering conversations, and finding the one that a request belongs to."""
