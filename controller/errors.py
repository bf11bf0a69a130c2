"""The error that a user can put right."""


class InputError(ValueError):
    """Bad input. The message names the cause and the likely fix; the command line exits with 2."""
