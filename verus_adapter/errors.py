"""The one exception that users see as a message rather than a traceback."""


class ToolError(Exception):
    """The work could not be done, as opposed to a proof that was not found. Says what to do about it."""
