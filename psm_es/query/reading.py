"""The score that weighs candidate meanings, and the best path through them."""

from collections.abc import Iterable
from dataclasses import dataclass
from heapq import nlargest

from psm_es.query.meanings.candidate import TERMS, Candidate, Kind
from psm_es.query.weights import Weights

BEAM = 8


@dataclass(frozen=True)
class Reading:
    """One candidate for each stretch of the tokens."""

    path: tuple[Candidate, ...] = ()
    priors: float = 0.0
    terms: int = 0
    described: int = 0
    function_words: int = 0

    def then(self, candidate: Candidate, weights: Weights) -> "Reading":
        kind = candidate.kind
        return Reading(
            (*self.path, candidate),
            self.priors + prior(candidate, weights),
            self.terms + (kind in TERMS and not candidate.is_named),
            self.described + (candidate.end - candidate.start) * (kind is Kind.DESCRIBED),
            self.function_words + (kind is Kind.FUNCTION_WORD),
        )

    def score(self, weights: Weights) -> float:
        if self.described:
            return self.priors - weights.opening - weights.sentence * self.terms * self.described
        return self.priors + weights.word * self.function_words

    def of_kind(self, *kinds: Kind) -> list[Candidate]:
        return [candidate for candidate in self.path if candidate.kind in kinds]


def prior(candidate: Candidate, weights: Weights) -> float:
    """For its kind and length, with its support in the collection."""
    if candidate.kind in (Kind.DESCRIBED, Kind.FUNCTION_WORD):
        each = 0.0
    elif candidate.kind in (Kind.FILTER, Kind.NOT, Kind.OR):
        each = weights.name
    else:
        each = getattr(weights, candidate.kind.value)
    size = candidate.end - candidate.start if candidate.size is None else candidate.size
    return (
        size * each
        + max(size - 1, 0) * weights.join
        + candidate.support * (weights.share if candidate.is_plain_word else 1)
    )


def best_reading(candidates: Iterable[Candidate], length: int, weights: Weights) -> Reading | None:
    """By beam search. None if the candidates leave a token out."""
    starting: list[list[Candidate]] = [[] for _ in range(length)]
    for candidate in candidates:
        starting[candidate.start].append(candidate)
    # Paths that agree in these counts score alike from there on, so only the best of them goes on.
    ending: list[dict[tuple[int, int], Reading]] = [{(0, 0): Reading()}, *({} for _ in range(length))]
    for place, following in enumerate(starting):
        # A description may pay for itself only later, so the path with the fewest terms always stays.
        states = ending[place]
        beam = nlargest(BEAM, states, key=lambda state: states[state].score(weights)) if len(states) > 1 else states
        for state in dict.fromkeys([*beam, *sorted(states)[:2]]):
            for candidate in following:
                longer = states[state].then(candidate, weights)
                held = ending[candidate.end].setdefault((longer.terms, longer.described), longer)
                if held is not longer and longer.score(weights) > held.score(weights):
                    ending[candidate.end][longer.terms, longer.described] = longer
    return max(ending[length].values(), key=lambda reading: reading.score(weights), default=None)
