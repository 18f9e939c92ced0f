"""What to crawl, and how far."""

from dataclasses import dataclass, field
from typing import NamedTuple

AGENT = "psm-es"
MEGABYTE = 1_000_000
MAX_PAGE_BYTES = 5 * MEGABYTE
MAX_IMAGE_BYTES = 50 * MEGABYTE


@dataclass(frozen=True)
class Selectors:
    """CSS selectors. An empty one leaves the choice to the crawler."""

    image: str = ""
    caption: str = ""
    text: str = ""
    ignore: str = ""


class Example(NamedTuple):
    """An image's address and its caption, from which the captions' selector is learned."""

    image: str
    caption: str


@dataclass(frozen=True)
class Options:
    urls: tuple[str, ...]
    allow_hosts: tuple[str, ...] = ()
    selectors: Selectors = field(default_factory=Selectors)
    examples: tuple[Example, ...] = ()
    max_pages: int = 1000
    max_depth: int = 10
    max_megabytes: float = 2000
    max_minutes: float = 60
    delay: float = 0.5
    min_size: int = 64
