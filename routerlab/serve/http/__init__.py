"""Talking to the client: admitting it, reading its request, and sending it the reply."""
