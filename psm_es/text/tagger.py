"""A part-of-speech tagger: a second-order hidden Markov model over the universal tags, and rules that correct it."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

from psm_es.paths import home
from psm_es.text.pos import tag_counts
from psm_es.text.pos.spelling import TOLD_CASES, UNTOLD, cases, endings, fold
from psm_es.text.pos.tag_counts import TagCounts, histories, state_of, tag_of, unpack
from psm_es.text.pos.transformations import Rule, read_rules, transformed
from psm_es.text.pos.viterbi import BOUNDARY, Candidates, viterbi

SHIPPED = Path(__file__).with_name("pos") / "taggers"
LANGUAGE_CODE = re.compile(r"[a-z]{2,3}")

# On held-out text these two cut-offs cost under 0.1 points of accuracy, and double the speed.
LOG_BEAM = math.log(50)
_LEAST_TAG_SHARE = 0.01


def lidstone(seen: float, total: float, added: float, prior: float) -> float:
    """A count's smoothed share of its row, with `added` pseudo-counts spread over the row as `prior` is.

    With V outcomes and a uniform prior this is (seen + λ) / (total + λV), where λV = added.
    """
    return (seen + added * prior) / (total + added)


class _LogTransitions(dict[str, float]):
    """log P(state | one history), worked out on demand: few of the pairs ever occur."""

    def __init__(self, rows: Sequence[tuple[Mapping[str, int], int]], added: float) -> None:
        self._rows = rows
        self._added = added

    def __missing__(self, state: str) -> float:
        p = 1 / len(self._rows[0][0])
        for row, total in self._rows:
            p = lidstone(row.get(state, 0), total, self._added, p)
        self[state] = log_p = math.log(p)
        return log_p


class Tagger:
    """Threads may share one: its only changing state is memos of pure functions."""

    def __init__(self, counts: TagCounts, rules: Sequence[Rule] = ()) -> None:
        self._rules = rules
        self._counts = counts
        self._smoothing = counts.smoothing
        self._state_counts = unpack(counts.transitions[""])
        self._tags = sorted({tag_of(state) for state in self._state_counts} - {BOUNDARY})
        self._case_counts = {tag: unpack(counts.cases.get(tag, "")) for tag in self._tags}
        self._told_uses = {tag: [f"{tag}:{case}" for case in TOLD_CASES] for tag in self._tags}
        self._history_row = cache(self._read_history)
        self._guess = cache(self._tags_given_endings)
        self._after = cache(self._transitions_after)
        self.log_transitions = cache(lambda before, last: self._after(tag_of(before), last))
        self.candidates = lru_cache(maxsize=50_000)(self._candidates)

    def tag(self, tokens: Sequence[str]) -> list[str]:
        """One universal tag (NOUN, PROPN, VERB, ADJ, ...) for each token of a sentence or caption."""
        lattice = map(self.candidates, tokens, cases(tokens))
        tags = [tag_of(state) for state in viterbi(lattice, self.log_transitions, LOG_BEAM)]
        return transformed(self._rules, tokens, tags) if self._rules else tags

    def _read_history(self, history: str) -> tuple[dict[str, int], int]:
        row = unpack(self._counts.transitions.get(history, ""))
        return row, sum(row.values())

    def _transitions_after(self, before: str, last: str) -> Mapping[str, float]:
        rows = [self._history_row(history) for history in histories(before, last)]
        return _LogTransitions(rows, self._smoothing.transition)

    def _candidates(self, token: str, case: str) -> Candidates:
        """log P(token | state), up to a term that is the same for all states, by Bayes' rule from P(tag | token)."""
        word = fold(token)
        uses = unpack(self._counts.words.get(word, ""))
        shares = self._tags_given(word, uses)
        if case != UNTOLD:
            shares = {tag: p * self._case_given(tag, case, uses) for tag, p in shares.items()}
        least = _LEAST_TAG_SHARE * max(shares.values())
        states = ((state_of(tag, word, self._counts.own_states), p) for tag, p in shares.items() if p >= least)
        return [(state, math.log(p / self._state_counts.get(state, 1))) for state, p in states]

    def _tags_given(self, word: str, uses: Mapping[str, int]) -> dict[str, float]:
        seen: Counter[str] = Counter()
        for use, n in uses.items():
            seen[use.partition(":")[0]] += n
        total = seen.total()
        if word in self._counts.own_states:
            return {tag: n / total for tag, n in seen.items()}
        guess = self._guess(tuple(ending for ending in endings(word) if ending in self._counts.endings))
        return {tag: lidstone(seen.get(tag, 0), total, self._smoothing.word, p) for tag, p in guess.items()}

    def _tags_given_endings(self, known: tuple[str, ...]) -> dict[str, float]:
        """P(tag | shape and suffix). Each suffix's estimate is the prior of the next longer one."""
        if not known:
            return dict.fromkeys(self._tags, 1 / len(self._tags))
        row = unpack(self._counts.endings[known[-1]])
        total, added = sum(row.values()), self._smoothing.ending
        return {tag: lidstone(row.get(tag, 0), total, added, p) for tag, p in self._guess(known[:-1]).items()}

    def _case_given(self, tag: str, case: str, uses: Mapping[str, int]) -> float:
        """P(case | word, tag), with the habit of the tag's rare words as the prior."""
        habit = self._case_counts[tag]
        prior = lidstone(habit.get(case, 0), sum(habit.values()), 1.0, 1 / len(TOLD_CASES))
        told = [uses.get(use, 0) for use in self._told_uses[tag]]
        return lidstone(uses.get(f"{tag}:{case}", 0), sum(told), self._smoothing.case, prior)


def user_file(language: str) -> Path:
    return home() / "taggers" / f"{language}.json.gz"


def rules_beside(counts: Path) -> Path:
    return counts.with_name(counts.name.removesuffix(".gz").removesuffix(".json") + ".rules")


def tagger_files(language: str) -> list[Path]:
    """For a language code: the user's own counts or else the shipped ones, then any rules. Empty without counts."""
    if not LANGUAGE_CODE.fullmatch(language):
        return []
    own = user_file(language)
    counts = next((path for path in (own, SHIPPED / own.name) if path.is_file()), None)
    return [counts, *filter(Path.is_file, dict.fromkeys(map(rules_beside, (counts, own))))] if counts else []


def load_tagger(language: str) -> Tagger | None:
    files = tagger_files(language)
    return _load(*((path, path.stat().st_mtime_ns) for path in files)) if files else None


@lru_cache(maxsize=16)
def _load(counts: tuple[Path, int], *rules: tuple[Path, int]) -> Tagger:
    """Each file comes with its time, as part of the cache's key, so that a running service picks up a change."""
    return Tagger(tag_counts.load(counts[0]), [rule for path, _ in rules for rule in read_rules(path)])
