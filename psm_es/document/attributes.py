"""Attributes, such as brand and colour: a document that has a value gets no guess at another."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from psm_es.document.schema import Document
from psm_es.store.lexicon import Lexicon
from psm_es.text.matching import unaccented
from psm_es.vectors import Mask

ATTRIBUTE_WEIGHT = 0.99
"""Of an attribute's value among a document's terms. Under a tag's, since it does not show that the image was tagged."""


def ruled_out(documents: Sequence[Document], lexicon: Lexicon) -> Mask:
    """(N, M) the words that are other values of an attribute that the document has."""
    barred = np.zeros((len(documents), len(lexicon.labels)), bool)
    if not any(document.description.attributes for document in documents):
        return barred
    columns_of: defaultdict[str, list[int]] = defaultdict(list)
    for word, column in lexicon.columns.items():
        for name, _ in lexicon.values.get(unaccented(word), ()):
            columns_of[name].append(column)
    for row, document in zip(barred, documents, strict=True):
        for name in document.description.attributes:
            row[columns_of[name]] = True
        stated = (word for word, weight in document.words.terms.items() if weight >= ATTRIBUTE_WEIGHT)
        row[[lexicon.columns[word] for word in stated if word in lexicon.columns]] = False
    return barred
