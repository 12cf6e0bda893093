"""The errors that more than one layer raises."""


class SetupError(Exception):
    """A setting, URL or database that the user must repair. The message says how."""
