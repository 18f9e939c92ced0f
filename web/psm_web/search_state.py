"""A search as its URL holds it: the box's text, and chips for pictures and filters."""

from dataclasses import dataclass, replace

from flask import request, url_for

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.query.regions import split_region
from psm_es.query.syntax import MAX_WEIGHT, Part, parse
from psm_web.service import flag, fraction

WEIGHT_STEP = 2


@dataclass(frozen=True)
class SearchState:
    text: str = ""
    chips: tuple[Part, ...] = ()
    sort: str = ""
    everything: bool = False
    strictness: float | None = None

    @staticmethod
    def from_request() -> "SearchState":
        text = request.values.get("q", "")
        typed = parse(text)
        chips = [
            *parse(" ".join(request.values.getlist("with"))),
            *(Part(id, "like") for id in request.values.getlist("like")),
        ]
        if examples := [part for part in typed if part.field == "like"]:
            text = " ".join(str(part) for part in typed if part not in examples)
        if (field := request.values.get("range")) is not None:
            chips = [chip for chip in chips if not (chip.field == field and ".." in chip.value and not chip.quoted)]
            ends = ["".join(request.values.get(end, "").split()) for end in ("from", "to")]
            chips += [Part("..".join(ends), field)] if any(ends) else []
        sort = request.values.get("sort", "")
        return SearchState(text, tuple(dict.fromkeys(chips + examples)), sort, flag("all"), fraction("strictness"))

    @staticmethod
    def as_typed() -> "SearchState":
        """For any page's box, which keeps its text even if the search cannot be read."""
        if request.method != "GET":
            return SearchState()
        try:
            return SearchState.from_request()
        except PsmError:
            return SearchState(request.args.get("q", ""))

    @property
    def query(self) -> str:
        return " ".join([*map(str, self.chips), self.text]).strip()

    @property
    def options(self) -> Json:
        """For `Ranker.search`."""
        return {"all": self.everything, "sort": self.sort, "strictness": self.strictness}

    def url(self, endpoint: str = "pages.search", **more: str | int | None) -> str:
        given: Json = {"q": self.text, "with": list(map(str, self.chips)), "sort": self.sort}
        given |= {"all": "true" if self.everything else "", "strictness": self.strictness, **more}
        return url_for(endpoint, **{name: value for name, value in given.items() if value not in (None, "", [])})

    def adding(self, field: str, value: str, negated: bool = False) -> "SearchState":
        # Quoted, so that a value with two dots is not read as a range.
        chip = Part(value, field, negated, quoted=".." in value)
        # Whoever gives a picture wants the most alike first.
        return replace(self, chips=(*self.without(chip).chips, chip), sort="" if field == "like" else self.sort)

    @property
    def examples(self) -> list[str]:
        return [split_region(chip.value)[0] for chip in self.chips if chip.field == "like"]

    @property
    def ranges(self) -> dict[str, Part]:
        return {
            chip.field: chip for chip in self.chips if chip.field != "like" and ".." in chip.value and not chip.quoted
        }

    def lacking(self, field: str) -> "SearchState":
        """What the field's range leaves out for having no value."""
        return self.without(self.ranges[field]).adding("has", field, negated=True)

    @property
    def unfiltered(self) -> "SearchState":
        return replace(self, chips=tuple(chip for chip in self.chips if chip.field == "like"))

    def without(self, chip: Part) -> "SearchState":
        return replace(self, chips=tuple(c for c in self.chips if (c.field, c.value) != (chip.field, chip.value)))

    def has(self, field: str, value: str) -> bool:
        return any((chip.field, chip.value) == (field, value) for chip in self.chips)

    def changing(self, chip: Part, negated: bool | None = None, steps: int = 0) -> "SearchState":
        weight = min(max(chip.weight * WEIGHT_STEP**steps, 1 / 8), MAX_WEIGHT)
        changed = replace(chip, negated=chip.negated if negated is None else negated, weight=weight)
        return replace(self, chips=tuple(changed if c == chip else c for c in self.chips))
