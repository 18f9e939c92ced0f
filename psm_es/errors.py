"""Failures that a user can act on. Commands print their message, and no traceback."""


class PsmError(Exception):
    """The message names the cause and, where there is one, the remedy."""


class BadImage(PsmError):
    """One image cannot be used. The message is the reason alone, without the file's name."""


class NotFound(PsmError):
    """A collection, document or upload does not exist."""


class Busy(PsmError):
    """Another run holds the collection, or the service is at its capacity."""


class EngineError(PsmError):
    """The engine refused a request (`status` and `reply` are its own) or did not answer (`status` is None)."""

    def __init__(self, message: str, status: int | None = None, reply: object = None) -> None:
        super().__init__(message)
        self.status = status
        self.reply = reply

    @property
    def disk_is_full(self) -> bool:
        return any(sign in str(self.reply) for sign in ("flood-stage", "No space left", "create-index blocked"))
