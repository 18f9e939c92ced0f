"""Brill's transformation rules, which correct a first tagging: their plain file, and how they are applied."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from psm_es.errors import PsmError
from psm_es.text.pos.spelling import fold
from psm_es.text.pos.tag_counts import UNIVERSAL_TAGS

_RULE = re.compile(r"(\w+)\s*(?:->|→)\s*(\w+)\s+if\s+(.+)")
_CONDITION = re.compile(r"(tag|word|suffix)([+-][1-3])?=(\S+)")


class Condition(NamedTuple):
    kind: str
    offset: int
    value: str

    def holds(self, words: Sequence[str], tags: Sequence[str], place: int) -> bool:
        if not 0 <= (at := place + self.offset) < len(words):
            return False
        if self.kind == "suffix":
            return words[at].endswith(self.value)
        return (tags if self.kind == "tag" else words)[at] == self.value

    def __str__(self) -> str:
        return f"{self.kind}{f'{self.offset:+}' if self.offset else ''}={self.value}"


@dataclass(frozen=True)
class Rule:
    old: str
    new: str
    conditions: tuple[Condition, ...]

    @cached_property
    def needle(self) -> str:
        """What a sentence must contain, which rules most of them out at once."""
        return next((f"{each.value} " for each in self.conditions if each.kind != "tag"), "")

    def __str__(self) -> str:
        return f"{self.old} -> {self.new} if {' '.join(map(str, self.conditions))}"


def transformed(rules: Sequence[Rule], tokens: Sequence[str], tags: list[str]) -> list[str]:
    """In order. One rule sees the tags as they were before it, wherever it applies."""
    words = list(map(fold, tokens))
    text = " ".join([*words, ""])
    for rule in [rule for rule in rules if rule.needle in text]:
        places = [n for n, tag in enumerate(tags) if tag == rule.old]
        for condition in rule.conditions:
            places = places and [n for n in places if condition.holds(words, tags, n)]
        for place in places:
            tags[place] = rule.new
    return tags


def read_rules(path: Path) -> list[Rule]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise PsmError(f"Cannot read {path} as UTF-8 text: {error}") from error
    kept = ((number, line.strip()) for number, line in enumerate(lines, 1))
    return [_rule(line, f"{path}, line {number}") for number, line in kept if line and not line.startswith("#")]


def _rule(line: str, place: str) -> Rule:
    parts = _RULE.fullmatch(line)
    found = [each for text in parts[3].split() if (each := _CONDITION.fullmatch(text))] if parts else []
    if not parts or len(found) < len(parts[3].split()):
        raise PsmError(f"{place}: expected a rule like `NOUN -> VERB if tag-1=PRON word+1=the suffix=s`.")
    conditions = tuple(Condition(c[1], int(c[2] or 0), c[3].upper() if c[1] == "tag" else fold(c[3])) for c in found)
    rule = Rule(parts[1].upper(), parts[2].upper(), conditions)
    if unknown := {rule.old, rule.new, *(c.value for c in conditions if c.kind == "tag")}.difference(UNIVERSAL_TAGS):
        raise PsmError(f"{place}: {min(unknown)!r} is not a universal tag. Use one of {', '.join(UNIVERSAL_TAGS)}.")
    return rule
