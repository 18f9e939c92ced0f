"""The pointer: the one document that says what is live. Replacing it is a collection's only commit.

Every change is one of the named transitions below, which a run hands to its lease.
"""

import hashlib
import secrets
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from psm_es.encoders import Space, space_of
from psm_es.engine.dialect import Json
from psm_es.store.source import FieldSpec, SourceSpec
from psm_es.store.versions import Format, Stored, from_stored

FRESH_SECONDS = 1.0
"""How long a reader may go on using a pointer. Writers leave what it names alone for longer than that."""


def _upgrade(stored: Stored, version: int) -> Stored:
    """Format 1 had one encoder for good, and knew of a rollback only until it was finished."""
    encoders = {"plain_encoder": stored["encoder"], "next_encoder": stored["encoder"]}
    # A manifest's empty key was remembered as a field, which every word of a query then matched.
    fields = {name: spec for name, spec in stored.get("fields", {}).items() if name}
    return stored | encoders | {"fields": fields, "rolled_back": bool((stored.get("settling") or {}).get("back"))}


POINTER_FORMAT = Format(2, _upgrade)


@dataclass(frozen=True)
class Holder:
    """The run that may write."""

    token: str
    host: str
    pid: int
    started: float
    until: float


@dataclass(frozen=True)
class Rewrite:
    """The writing of one model to every document."""

    started: float
    generation: int = 0
    index: str = ""
    """The copy that is being filled, in a collection of ours."""
    native_vectors: bool = False
    """Of that copy."""


@dataclass(frozen=True)
class Counts:
    documents: int
    imageless: int


@dataclass(frozen=True)
class Texts:
    """About the text that stands in the pictures."""

    documents: int = 0
    """How many have some."""
    waiting: int = 0
    """How many could not be read in the last run."""
    watermarks: list[str] = field(default_factory=list)
    """The words that are on most pictures."""


@dataclass(frozen=True)
class Pointer:
    uid: str
    """Random. It marks the indices that this collection created, the only ones that it may delete."""
    attached: bool
    language: str
    source: SourceSpec
    index: str
    """What is searched: a concrete index of ours, or the index or alias that was attached."""
    next_encoder: str
    """The fingerprint of the encoder that the next model is trained on."""
    plain_encoder: str
    """The encoder whose vectors have the plain field names. Those of any other carry a suffix."""
    encoders: dict[str, str] = field(default_factory=dict)
    """The encoder of each kept model, by its number. One that is not listed has the plain encoder."""
    generation: int = 0
    """The live model; 0 before the first."""
    previous: int = 0
    """The model that was live before."""
    trained: int = 0
    """The newest model, which `reindex` makes live."""
    rolled_back: bool = False
    """The last switch was a rollback."""
    slot: str = "a"
    """An attached document holds the words of two models, in the objects `a` and `b`. This one is live."""
    switched_at: float = 0.0
    building: Rewrite | None = None
    """Set from the start of a rewrite until its switch."""
    settling: Rewrite | None = None
    """Set with a switch, until the steps that follow it are done."""
    retired: list[str] = field(default_factory=list)
    """Indices of ours that wait to be deleted."""
    upcoming: str = ""
    """A rebuilt index that was attached before the owner's alias moved to it."""
    index_settings: Json = field(default_factory=dict)
    native_vectors: bool = False
    """The index has a field of the engine's own vector type that can be relied on to keep an embedding. Without one,
    every embedding is stored as binary, which OpenSearch scans."""
    fields: dict[str, FieldSpec] = field(default_factory=dict)
    documents: int = 0
    imageless: int = 0
    texts: Texts = field(default_factory=Texts)
    edition: str = ""
    """The document format and word rules that every document has. Empty for format 1."""
    lemmatiser: str = ""
    """The newest version of it that has written. An older one leaves the keys of that alone."""
    has_older_lemmas: bool = False
    """An older one has written since, so the newest looks through the documents again."""
    indexing: bool = False
    """Documents are being written, or a run that wrote some did not finish."""
    needs_refit: bool = False
    """The live model was fitted before all images were in, or under other rules."""
    sealing_key: str = field(default="", repr=False)
    """Encrypts the passwords and signatures of the image URLs in documents. The first writing run makes it."""
    lease: Holder | None = None

    @staticmethod
    def read(stored: Stored, what: str) -> "Pointer":
        values = dict(POINTER_FORMAT.read(stored, what))
        for name, kind in (("building", Rewrite), ("settling", Rewrite), ("lease", Holder)):
            values[name] = from_stored(kind, values[name]) if values.get(name) else None
        return from_stored(Pointer, values | {"texts": from_stored(Texts, values.get("texts", {}))})

    def stored(self) -> Stored:
        return asdict(self) | {"format": POINTER_FORMAT.version}

    def space_of(self, generation: int) -> Space:
        return space_of(self.encoders.get(str(generation), self.plain_encoder) if generation else self.next_encoder)

    @property
    def space(self) -> Space:
        """The encoder of the live model, or of the first while there is none."""
        return self.space_of(self.generation)

    @property
    def spaces(self) -> set[Space]:
        """The encoders whose vectors the documents keep."""
        return {self.space_of(number) for number in {0, *self.kept_models}}

    @property
    def kept_models(self) -> set[int]:
        return {self.generation, self.previous, self.trained, self.building.generation if self.building else 0} - {0}

    def suffix(self, space: Space) -> str:
        """What the names of an encoder's vector fields end in."""
        if space.fingerprint == self.plain_encoder:
            return ""
        return "_" + hashlib.sha256(space.fingerprint.encode()).hexdigest()[:8]

    @property
    def is_searchable(self) -> bool:
        """Before there is a model, documents are found by their owner's words."""
        return bool(self.generation or self.documents)

    @property
    def live_prefix(self) -> str:
        """The object that holds the live model's predictions."""
        return f"psm.{self.slot}" if self.attached else "psm"

    def showing(self, names: Iterable[str]) -> Self:
        """As a viewer's reader has it: with only these fields, in any case, and those inside them."""
        wanted = {name.casefold() for name in names}
        objects = tuple(f"{name}." for name in wanted if self.attached)
        kept = (name for name in self.fields if name.casefold() in wanted or name.casefold().startswith(objects))
        return replace(self, fields={name: self.fields[name] for name in kept})

    # Transitions.

    def held_by(self, holder: Holder | None) -> Self:
        return replace(self, lease=holder)

    def reading_from(self, source: SourceSpec, index_settings: Json | None = None) -> Self:
        return replace(self, source=source, index_settings=self.index_settings | (index_settings or {}))

    def with_sealing_key(self) -> Self:
        return replace(self, sealing_key=self.sealing_key or secrets.token_hex(32))

    def with_fields(self, fields: dict[str, FieldSpec]) -> Self:
        return replace(self, fields=dict(fields))

    def with_native_vectors(self, native: bool) -> Self:
        return replace(self, native_vectors=native)

    def searching(self, index: str) -> Self:
        """Searches move to another index of the owner's."""
        return replace(self, index=index, upcoming="", indexing=True)

    def expecting(self, index: str) -> Self:
        """The owner's alias will move to this index. With an empty name, it will not."""
        return replace(self, upcoming=index)

    def writing(self) -> Self:
        return replace(self, indexing=True)

    def written(self) -> Self:
        return replace(self, indexing=False)

    def counted(self, counts: Counts) -> Self:
        return replace(self, documents=counts.documents, imageless=counts.imageless)

    def with_texts(self, texts: Texts) -> Self:
        return replace(self, texts=texts)

    def upgraded(self, edition: str) -> Self:
        """Documents have been rewritten. The model's words may have changed with theirs."""
        return replace(self, edition=edition, needs_refit=self.needs_refit or bool(self.generation))

    def lemmatised(self, version: str, is_mixed: bool) -> Self:
        return replace(self, lemmatiser=version, has_older_lemmas=is_mixed)

    def encoding_with(self, space: Space) -> Self:
        return replace(self, next_encoder=space.fingerprint)

    def refit_due(self, is_due: bool = True) -> Self:
        return replace(self, needs_refit=is_due)

    def with_model(self, number: int) -> Self:
        """A new model has been stored."""
        kept = {str(n): self.space_of(n).fingerprint for n in self.kept_models}
        return replace(self, trained=number, encoders=kept | {str(number): self.next_encoder})

    def rewriting(self, rewrite: Rewrite | None) -> Self:
        """Begins another rewrite, or none. A half-made copy is retired."""
        abandoned = [self.building.index] if self.building and self.building.index else []
        return replace(self, building=rewrite, retired=[*abandoned, *self.retired])

    def switched(self, done: Rewrite, slot: str, counts: Counts, back: bool) -> Self:
        """The rewritten model goes live, in its copy if it has one."""
        is_same = done.generation == self.generation
        return replace(
            self.counted(counts),
            generation=done.generation,
            previous=self.previous if is_same else self.generation,
            next_encoder=self.next_encoder if is_same else self.space_of(done.generation).fingerprint,
            rolled_back=self.rolled_back if is_same else back,
            index=done.index or self.index,
            native_vectors=done.native_vectors if done.index else self.native_vectors,
            retired=[*self.retired, self.index] if done.index else self.retired,
            slot=slot,
            switched_at=time.time(),
            building=None,
            settling=done,
        )

    def settled(self) -> Self:
        return replace(self, settling=None)

    def retiring(self, indices: list[str]) -> Self:
        """Only these are left to delete."""
        return replace(self, retired=indices)
