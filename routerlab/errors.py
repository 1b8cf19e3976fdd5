"""The one error that users are meant to see."""


class RouterlabError(Exception):
    """Something a user can fix. The message names the cause and the remedy.

    >>> try:
    ...     rl.KNNRouter().route("Hello")
    ... except rl.RouterlabError as error:
    ...     print(error)
    This KNNRouter is not fitted. Call .fit(experiment).
    """
