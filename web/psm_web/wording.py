"""How a page says, in words, what a query was taken for and why a hit matched."""

import re
from dataclasses import replace

from psm_es.query.cutoff import DEFAULT_STRICTNESS
from psm_es.query.syntax import Part
from psm_es.results import Reason, Step
from psm_es.text.languages import negations
from psm_web.search_state import SearchState

_STEPS = {
    "spelling": "“{typed}” was corrected to “{read}”.",
    "synonym": "“{typed}” was read as “{read}”.",
    "filter": "“{typed}” was read as the filter {read}.",
    "either": "Any of these is a match: {read}.",
    "negation": "Pictures with “{read}” are left out.",
    "description": "“{typed}” was read as a description of the picture.",
    "set aside": "“{typed}” was set aside.",
    "withheld": "“{typed}” is never guessed from a picture. Only the collection's own words can match it.",
    "loosened": "Nothing was a sure match, so these are less sure.",
}
_REASONS = {
    "tag": "It is tagged “{name}”.",
    "caption": "Its text or fields mention “{name}”.",
    "ocr": "Its text reads “{name}”.",
    "title": "Its title is “{name}”.",
    "word": "The model sees “{name}” in the picture{sure}.",
    "text": "It looks like “{name}”.",
    "example": "It looks like your example.",
    "example word": "Like your example, it shows “{name}”.",
    "concept": "It belongs to the concept that you opened.",
    "negation": "It shows no sign of “{name}”.",
}


def readings(steps: list[Step], state: SearchState, language: str) -> list[tuple[str, SearchState | None]]:
    """Each step that changed something, as a sentence, with the search that takes it back if there is one."""
    changed = (step for step in steps if step["kind"] != "filter" or step["typed"] != step["read"])
    told = (step for step in changed if step["kind"] != "negation" or step["typed"] in state.text.lower())
    return [(_STEPS[step["kind"]].format_map(step), _taken_back(step, state, language)) for step in told]


def _taken_back(step: Step, state: SearchState, language: str) -> SearchState | None:
    """Quoting a word keeps it as it was typed."""
    if step["kind"] == "loosened":
        return replace(state, strictness=DEFAULT_STRICTNESS)
    if step["kind"] in ("description", "either", "withheld"):
        return None
    words = r"\W+".join(map(re.escape, step["typed"].split()))
    if step["kind"] == "negation":
        # The word that negates it, which an article may follow.
        words = rf"(?:{'|'.join(map(re.escape, negations(language)))}|\w+n['’]t)(?=(?:\s+\w+){{0,2}}\s+{words})"
    text = re.sub(
        rf'(?<![\w":]){words}(?![\w"])', lambda typed: str(Part(typed[0], quoted=True)), state.text, count=1, flags=re.I
    )
    return replace(state, text=text) if text != state.text else None


def reasons(why: list[Reason]) -> list[str]:
    """The weightiest first."""
    return [
        _REASONS[reason["kind"]].format(
            name=reason["name"], sure=f", and is {reason['probability']:.0%} sure" if "probability" in reason else ""
        )
        for reason in why
        if reason["kind"] in _REASONS
    ]


def is_predicted(why: list[Reason]) -> bool:
    """Whether the owner's own words would not have found the hit."""
    kinds = {reason["kind"] for reason in why}
    return kinds.isdisjoint(("title", "ocr")) and (
        "word" in kinds or ("text" in kinds and kinds.isdisjoint(("tag", "caption")))
    )
