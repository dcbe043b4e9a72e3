"""The failures that end in a message instead of a traceback."""


class Trouble(Exception):
    """Something could not be read or written."""


class Refusal(Trouble):
    """A write that would be unsafe. The session stays as it is."""


class BadUsage(Exception):
    """The command line or the input makes no sense."""


FAILURES = (Trouble, OSError, MemoryError)


def explain(error: BaseException, subject: str = "") -> str:
    """The cause in words. `subject` is the file that the message already names."""
    if isinstance(error, MemoryError):
        return "not enough memory to read it"
    if isinstance(error, OSError) and error.strerror:
        other = isinstance(error.filename, str) and error.filename != subject
        return f"{error.strerror}: {error.filename}" if other else error.strerror
    return str(error)
