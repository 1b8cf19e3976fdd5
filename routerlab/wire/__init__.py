"""Requests and replies, and how Chat Completions, Messages and Responses spell them.

`chat/`, `messages/` and `responses/` each read and write the types here, and `translation/` joins
any one's reading to another's writing.
"""
