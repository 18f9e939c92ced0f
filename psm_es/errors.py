"""Failures that a user can act on. Commands print their message, and no traceback."""

OUTAGES = (None, 502, 503, 504)


class PsmError(Exception):
    """The message names the cause and, where there is one, the remedy."""


class BadImage(PsmError):
    """One image cannot be used. The message is the reason alone, without the file's name."""


class MissingExtra(BadImage):
    """The file may be sound, but what reads it is not installed."""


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

    def __reduce__(self) -> tuple[object, ...]:
        """From a worker process it comes with its message, whatever its class is made from."""
        return _restored, (type(self), str(self)), vars(self)

    @property
    def causes(self) -> list[dict[str, str]]:
        """The engine's error and the errors behind it, each with its `type` and `reason`."""
        found, pending = [], [self.reply.get("error") if isinstance(self.reply, dict) else None]
        while pending:
            if isinstance(cause := pending.pop(), dict):
                found.append({name: str(cause.get(name, "")) for name in ("type", "reason")})
                pending += [cause.get("caused_by"), *cause.get("root_cause", ())]
        return found

    def is_a(self, type: str) -> bool:
        return any(cause["type"] == type for cause in self.causes)

    @property
    def is_busy(self) -> bool:
        return self.status == 429 and not self.disk_is_full

    @property
    def is_outage(self) -> bool:
        """Whether it, or a gateway before it, is out of reach in a way that may pass by itself."""
        return self.status in OUTAGES and not (self.disk_is_full or isinstance(self, EngineHangs))

    @property
    def disk_is_full(self) -> bool:
        # The engines have no type for this. They report a block or an I/O error, and say why only in its reason.
        signs = ("flood-stage", "No space left", "create-index blocked")
        return any(sign in cause["reason"] for cause in self.causes for sign in signs)


def _restored(kind: type[EngineError], message: str) -> EngineError:
    return kind.__new__(kind, message)


class EngineHangs(EngineError):
    """The engine neither answers nor refuses."""

    def __init__(self, address: str) -> None:
        super().__init__(
            f"The engine at {address} is not answering: it hangs, is overloaded or is cut off. "
            "If that lasts, restart it (the local one: `psm-es engine stop`, then `psm-es engine start`)."
        )


class EngineDiskFull(EngineError):
    """The engine cannot write, or cannot open an index, for lack of space."""

    def __init__(self, status: int | None = None, reply: object = None) -> None:
        super().__init__("The engine's disk is full. Free some space, and try again.", status, reply)

    @property
    def disk_is_full(self) -> bool:
        return True
