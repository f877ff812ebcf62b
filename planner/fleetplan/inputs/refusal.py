"""The error that a validator raises, before anyone knows which file and line it is about."""

KeyPath = tuple[str | int, ...]

LONGEST_QUOTE = 60  # characters of the user's text that a message repeats


class BadValueError(ValueError):
    """A value that cannot be used. `at` leads from the section that raised it to the key."""

    def __init__(self, message: str, fix: str | None = None, at: KeyPath = ()) -> None:
        super().__init__(message)
        self.message, self.fix, self.at = message, fix, at


def quote(value: object) -> str:
    """The user's value, short and free of control characters."""
    if isinstance(value, dict):
        return "a set of keys"
    if isinstance(value, list | tuple):
        return "a list"
    text = str(value)
    return repr(text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}...")
