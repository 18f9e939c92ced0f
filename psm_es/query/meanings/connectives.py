"""`not` and `or`, and filters that were written as operators. `scope` finds how far they reach."""

from collections.abc import Iterator

from psm_es.query.context import Context
from psm_es.query.meanings.candidate import Candidate, Kind
from psm_es.query.operators import filter_of
from psm_es.query.tokens import Tokens, function_words_in
from psm_es.text.languages import disjunctions, negations
from psm_es.text.matching import unaccented
from psm_es.text.words import key


def connectives(tokens: Tokens, context: Context) -> Iterator[Candidate]:
    language, lexicon, small = context.language, context.lexicon, function_words_in(tokens, context.language)
    content = [place for place in range(len(tokens)) if place not in small]
    for place, token in enumerate(tokens):
        if token.operator:
            yield Candidate(place, place + 1, Kind.FILTER, clause=filter_of(token.operator, context))
        following = next((tokens[later] for later in content if later > place), None)
        if place not in small or following is None:
            continue
        if token.text in disjunctions(language) and content[0] < place:
            yield Candidate(place, place + 1, Kind.OR)
        if (token.text in negations(language) or token.text.endswith("n't")) and not token.ends_phrase:
            word = key(following.typed, language)
            column = lexicon.columns.get(word)
            # `non-stick` is a word, though `non-red` negates a tag. In `Chanel No 5` it is short for number.
            if (token.after == "-" and column not in lexicon.tags) or (token.text == "no" and following.has_digit):
                continue
            # Before anything else, the owner's use of both words as a name comes first: `No News`.
            is_known = column is not None or unaccented(word) in lexicon.values
            yield Candidate(place, place + 1, Kind.NOT, size=int(is_known))
