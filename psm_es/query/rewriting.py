"""Words in place of those that were typed: a mended spelling, or the model's words for the same thing."""

from dataclasses import replace

from psm_es.query.context import Context
from psm_es.query.interpretation import Interpretation, interpretation, step
from psm_es.query.lattice import lattice
from psm_es.query.meanings.candidate import ALMOST
from psm_es.query.meanings.private import marked_private
from psm_es.query.meanings.spelling import corrected, corrections
from psm_es.query.meanings.synonyms import FEW_PICTURES, Words, synonym
from psm_es.query.meanings.words import words
from psm_es.query.meanings.written import with_compounds
from psm_es.query.stated import in_text
from psm_es.query.terms import Term
from psm_es.query.tokens import Token, Tokens, key_of, text_of
from psm_es.query.vectors import direction_of, expansion, lack_of
from psm_es.text.words import is_unspaced, label

SHORT_WORD = 6
"""A word of no more letters is one error away from another by chance, as `Hund` is from `hand`."""
LONGEST_SYNONYM = 3
"""In words."""


def interpret(tokens: Tokens, context: Context, has_example: bool) -> Interpretation:
    """Of the tokens as they are, or rewritten if that explains them better."""
    if not tokens:
        return Interpretation()
    found = _spelled([with_compounds(token, context) for token in tokens], context)
    if found.is_described:
        return _translated(found, context, has_example)
    return _with_tags(found, context) if context.reads_text else found


def _spelled(tokens: Tokens, context: Context) -> Interpretation:
    candidates = lattice(tokens, context)
    typed = interpretation(tokens, candidates, context)
    mended, is_borne_out = corrections(tokens, candidates, context)
    if not mended or (not is_borne_out and _is_another_word(typed, mended, context)):
        return typed
    tokens = marked_private(corrected(tokens, mended), context)
    found = interpretation(tokens, lattice(tokens, context), context)
    return replace(found, steps=[*(step("spelling", *pair) for pair in mended.items()), *found.steps])


def _is_another_word(typed: Interpretation, mended: dict[str, str], context: Context) -> bool:
    """Whether the encoder knows a short word as something else that the collection shows."""
    meant = [Token(word) for word in mended.values()]
    is_short = min(map(len, mended)) <= SHORT_WORD
    if not (typed.description and is_short and all(token.is_ordinary(context.language) for token in meant)):
        return False
    vector = context.encode(typed.description)
    columns = {column for token in meant for each in words([token], context) for column in each.words}
    return lack_of(vector, context) <= 0 and columns.isdisjoint(expansion(direction_of(vector, context), context))


def _translated(found: Interpretation, context: Context, has_example: bool) -> Interpretation:
    """A description gives way to the model's words if they mean the same. One that no picture fits gives way to a name
    or to a known last word: `works by Turner`, `nice shirts`, but not `ice hockey`. It then only orders the hits.
    """
    language, lexicon = context.language, context.lexicon
    spoken_for = {word for term in found.terms for word in term.key.split()}
    rest = [t for t in found.tokens if not (t.is_private or spoken_for.issuperset(key_of([t], language).split()))]
    text, vector = label(text_of(rest)), context.encode(found.description)
    described = found.noting("description", found.description, found.description)
    ordered = replace(found, is_described=False, is_ordered=True)
    if lack_of(vector, context) > 0:
        has_subject = any(not term.words for term in found.terms) or found.tokens[-1] not in rest
        return ordered.noting("set aside", text) if found.terms and has_subject and not has_example else described

    is_own = any(token.quoted or lexicon.columns.get(key_of([token], language)) in lexicon.tags for token in rest)
    if is_own or not rest or sum(not is_unspaced(token.typed) for token in rest) > LONGEST_SYNONYM:
        return described
    meant = synonym(direction_of(vector, context), [dict(term.words) for term in found.terms if term.words], context)
    if not meant or (has_example and not meant.terms):
        return described
    as_typed = [(in_text(rest, context), 1.0)]
    terms = [Term(text, key_of(rest, language), rest[0].weight, each, as_typed) for each in meant.terms]
    lead = found.description_lead + meant.lead * context.weights.label
    ordered = replace(ordered, terms=[*found.terms, *terms], description_lead=lead)
    return ordered.noting("synonym" if terms else "set aside", text, ", ".join(term.shown(context) for term in terms))


def _with_tags(found: Interpretation, context: Context) -> Interpretation:
    """A word of running text such as `tee` also finds a tag that means it."""
    quoted, terms = {token.text for token in found.tokens if token.quoted}, []
    for term in found.terms:
        is_plain = len(term.words) == 1 and not term.stated and term.text not in quoted
        if tags := is_plain and _tags_for(next(iter(term.words)), term, context):
            term = replace(term, words={**term.words, **tags})
            found = found.noting("synonym", term.text, term.shown(context))
        terms.append(term)
    return replace(found, terms=terms)


def _tags_for(column: int, term: Term, context: Context) -> Words:
    """No encoder is needed, since the model has its words' vectors."""
    generation, tags = context.generation, context.lexicon.tags
    if tags and column not in tags and column not in generation.synonyms:
        # A word that the owner often gives as a tag is a kind of its own, however often running text has it.
        is_own_kind = generation.training["word_counts"]["tags"].get(term.key, 0) >= FEW_PICTURES
        # In this order, because the dictionary takes half a second to load.
        is_open = not is_own_kind and Token(term.text).is_ordinary(context.language)
        meant = synonym(generation.names[column], [], context, but=column) if is_open else None
        found = meant.terms[0] if meant and len(meant.terms) == 1 else {}
        generation.synonyms[column] = {tag: ALMOST * sure for tag, sure in found.items()}
    return generation.synonyms.get(column, {})
