class Error(Exception):
    """A failure while running. The message gives the cause and the remedy."""


class InputError(Error, ValueError):
    """Bad usage, config or input."""


class Stopped(Error):
    """`shardseg.stop` ended work that has nothing to return."""
