"""Requests and replies, and how Chat Completions, Messages and Responses spell them."""
