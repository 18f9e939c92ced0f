"""What a page's meta tags and a reply's `X-Robots-Tag` headers ask of robots."""

from collections.abc import Iterable

from psm_indexer.crawl.options import AGENT

NO_INDEX = frozenset({"noindex", "noimageindex", "none"})
NO_FOLLOW = frozenset({"nofollow", "none"})
_WITH_VALUES = ("unavailable_after", "max-snippet", "max-image-preview", "max-video-preview")


def robot_rules(values: Iterable[str]) -> set[str]:
    """The rules for every robot and for ours. In `otherbot: noindex, nofollow` both are another's."""
    rules: set[str] = set()
    for value in values:
        agent = AGENT
        for item in value.lower().split(","):
            name, colon, rest = (part.strip() for part in item.partition(":"))
            if name in _WITH_VALUES or (colon and " " in name):
                continue
            agent = name if colon else agent
            if agent in (AGENT, "*"):
                rules.update((rest if colon else name).replace(";", " ").split())
    return rules
