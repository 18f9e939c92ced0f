"""Every tuned number of a search. `benchmarks/fit.py` fits them together, and writes weights.json."""

import json
from dataclasses import dataclass
from importlib.resources import files


@dataclass(frozen=True)
class Weights:
    # A reading's score. The first four are priors for a token, against 0 for one that is part of a description.
    label: float
    """A tag, or a field's whole value."""
    name: float
    """Part of a field's value or of a person's name, or the owner's text that no dictionary has. Also an operator."""
    word: float
    """A word that the model learned from running text. A function word that is passed over has the same."""
    written: float
    """Any other text of the owner's."""
    share: float
    """For the logarithm of the share of a word's uses that are part of a name. It is 1 if it was typed as a name."""
    join: float
    """For each pair of tokens that the collection has together."""
    opening: float
    """What it costs to have a description at all."""
    sentence: float
    """What a required term costs for each described token: a long description requires nothing."""
    doubt: float
    """The most points that the text as typed loses, where the best reading beats it by far."""

    # The owner's text. A document's match is the share of the query's words, by rarity, that it has, and two bonuses.
    order: float
    """For having all of it in the order typed."""
    title: float
    """For having all of it in the title."""
    text_line: float
    """The match from which a document is a hit."""
    text_gain: float
    """Points for each unit of match."""

    read: float
    """What text in a picture is worth against the owner's, and a wrong word there or in a title against the right."""

    # The vector. Its unit is the way from an average picture to an example itself.
    centring: float
    """How much of the average query or picture is taken off, so that pictures which are like everything gain less."""
    text: float
    """Of a description, for each text level."""
    negated: float
    """Of an unwanted example or description, against a wanted one."""
    expansion: float
    """Of each of the model's words in a description. If it has none, they are the nearest, which share this."""
    tags: float
    """Of the tags that an example has, all together."""
    margin: float
    """A description's hits lie within this many standard deviations of the best few pictures."""
    example_cut: float
    """An example's hits lie beyond this share of the way from an average picture to the best few."""
    present: float
    """The best picture's cosine to a description, against that of a usual match, from which its subject is there."""
    spread: float
    """How much less that takes for each text level of the cosines' deviation. A lone outlier may be chance."""
    synonym: float
    """How alike a text and the model's words must be, for those to stand for it."""

    @property
    def aside(self) -> float:
        """The prior for ignoring a token, which is the last resort."""
        return self.written + self.word


FITTED = Weights(**json.loads(files(__package__).joinpath("weights.json").read_bytes()))
