"""The one error that blames the input and not the program."""


class InputError(ValueError):
    """Something the caller can mend. The message names the cause and is shown as it is."""
