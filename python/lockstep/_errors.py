class Error(Exception):
    """Bad usage, or input that cannot be read: what makes the command exit 2. A mismatch is a result."""

    __module__ = "lockstep"
