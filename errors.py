"""The one error that is meant for people to read."""


class UserError(Exception):
    """Something cannot be done. The message names the cause and the next step, in one line.

    A page answers with `status`; a command prints the message and exits non-zero.
    """

    def __init__(self, message: str, status: int = 422, *, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    @property
    def headers(self) -> dict[str, str]:
        return {"Retry-After": str(self.retry_after)} if self.retry_after else {}
