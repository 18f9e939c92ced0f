"""How fast one image host is asked. All threads of a process share this."""

import threading
import time
from dataclasses import dataclass, field

SHORTEST_INTERVAL = 0.05
LONGEST_INTERVAL = 10.0
RECOVERY = 0.97
"""What each success leaves of the interval."""


@dataclass
class Pace:
    """Full speed until the host objects. Then the time between requests doubles each time, and slowly shrinks."""

    _interval: float = 0.0
    _next: float = 0.0
    _slowed_at: float = 0.0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def take_turn(self, patience: float) -> bool:
        """Waits for it. False, at once, if it is more than `patience` seconds away."""
        while True:
            with self._lock:
                if (wait := self._next - time.monotonic()) <= 0:
                    self._next = time.monotonic() + self._interval
                    return True
            if wait > patience:
                return False
            time.sleep(wait)

    def slow_down(self, pause: float, asked_at: float) -> None:
        """Refusals of requests that were under way together count as one."""
        with self._lock:
            self._next = max(self._next, time.monotonic() + pause)
            if asked_at > self._slowed_at:
                self._interval = min(max(2 * self._interval, SHORTEST_INTERVAL), LONGEST_INTERVAL)
                self._slowed_at = time.monotonic()

    def speed_up(self) -> None:
        with self._lock:
            self._interval *= RECOVERY
