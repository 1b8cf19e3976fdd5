"""The one error that users are meant to see."""


class RouterlabError(Exception):
    """Something a user can fix. The message names the cause and the remedy."""
