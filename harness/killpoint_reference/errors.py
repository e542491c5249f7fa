"""The failures that are reported in one line."""


class Error(Exception):
    """Something the user can put right."""


class UsageError(Error):
    """Bad input: nothing was written."""


class ApiError(Error):
    """The API server refused a request, or, with code 0, did not answer."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class TerminalError(Error):
    """Trying again cannot help, so the job fails."""
