"""The exception for failed checks. Invalid input raises ``ValueError`` instead."""


class CheckFailed(Exception):
    """A circuit disagreed with its model or specification, or an external tool failed."""
