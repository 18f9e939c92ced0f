"""Negation as people say it: `shirts not red`, `sky without clouds at sunset`."""

from psm_es.query.terms import BREAK, Role, Term
from psm_es.text.languages import alternatives, negations
from psm_es.text.pos.tagger import load_tagger


def split_negations(terms: list[Term], language: str) -> tuple[list[Term], list[list[Term]]]:
    """The terms that are wanted, and the phrases that are not. An image is unwanted if it has all of a phrase."""
    wanted: list[Term] = []
    phrases: list[list[Term]] = []
    place = 0
    while place < len(terms):
        end = place
        # In `Chanel No 5` it is short for number.
        is_numbering = terms[place].text == "no" and any(term.key.isdecimal() for term in terms[place + 1 : place + 2])
        if terms[place].role is Role.FILLER and terms[place].text in negations(language) and not is_numbering:
            has_subject = any(term.role is not Role.FILLER for term in wanted)
            end = _take_phrases(terms, place, has_subject, language, phrases)
        if end == place:
            wanted.append(terms[place])
        place = max(end, place + 1)
    return wanted, phrases


def _take_phrases(terms: list[Term], place: int, has_subject: bool, language: str, phrases: list[list[Term]]) -> int:
    """Adds the phrases that the word at `place` negates, and returns where they end."""
    while True:
        start = next((n for n in range(place + 1, len(terms)) if not _is_skipped(terms[n])), len(terms))
        if start == len(terms) or terms[start].key == BREAK:
            return place
        end = start + 1
        while end < len(terms) and _goes_on(terms[end - 1], terms[end], has_subject, language):
            end += 1
        phrases.append(terms[start:end])
        if end == len(terms) or terms[end].text not in alternatives(language):
            return end
        place = end


def _is_skipped(term: Term) -> bool:
    return term.role is Role.FILLER and term.key != BREAK


def _goes_on(last: Term, following: Term, has_subject: bool, language: str) -> bool:
    """A phrase runs from adjectives to their noun. In `not red shirts` that noun is the subject, and is wanted."""
    if following.role is Role.FILLER:
        return False
    if not (last.is_known or following.is_known):
        return True
    tagger = load_tagger(language)
    return has_subject and (
        tagger is None or tagger.tag(["the", *last.tokens, *following.tokens])[len(last.tokens)] == "ADJ"
    )
