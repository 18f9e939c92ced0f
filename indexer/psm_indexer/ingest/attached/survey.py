"""What an owner's index is like, and whether an update would harm it."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import cast

from psm_es.engine.client import Engine, path_of
from psm_es.engine.dialect import Dialect, Elasticsearch, Json
from psm_es.engine.nearness import DERIVED_SOURCE
from psm_es.errors import PsmError
from psm_es.fieldtypes import TYPES
from psm_es.store.source import FieldSpec

_KINDS = {name: kind.key for kind in TYPES.values() for name in kind.engine_types}
_KINDS |= dict.fromkeys(("text", "match_only_text"), "text")


@dataclass(frozen=True)
class Survey:
    name: str
    indices: Json
    """Each concrete index with its `mappings` and flat `settings`."""

    @staticmethod
    def of(engine: Engine, name: str) -> "Survey":
        if "*" in name or "," in name or name.startswith("_"):
            raise PsmError(f"Name one index or alias, not the pattern {name!r}.")
        found = engine.find("GET", path_of(name), flat_settings="true", include_defaults="true")
        if not found:
            raise PsmError(f"The engine has no index or alias named {name}.")
        return Survey(
            name, {index: body | {"settings": body["defaults"] | body["settings"]} for index, body in found.items()}
        )

    @property
    def is_alias(self) -> bool:
        return list(self.indices) != [self.name]

    def any_setting(self, name: str, *values: str) -> bool:
        return any(str(index["settings"].get(f"index.{name}")).lower() in values for index in self.indices.values())

    @property
    def has_final_pipeline(self) -> bool:
        return any(index["settings"].get("index.final_pipeline", "_none") != "_none" for index in self.indices.values())

    def leaves(self) -> dict[str, Json]:
        mappings = (index["mappings"] for index in self.indices.values())
        return {path: leaf for each in mappings for path, leaf in _leaves(each) if path.split(".")[0] != "psm"}

    def fields(self, worded: list[str]) -> dict[str, FieldSpec]:
        """For the pointer. `worded` are the fields of images and words, which make poor facets."""
        described = {}
        for path, leaf in self.leaves().items():
            variants = {f"{path}.{name}": variant for name, variant in leaf.get("fields", {}).items()} | {path: leaf}
            usable = {
                at: v["type"] for at, v in variants.items() if v.get("type") in _KINDS and v.get("doc_values", True)
            }
            paths: Json = {_KINDS[kind]: at for at, kind in usable.items()}
            if paths and not leaf.get("inside_nested"):
                flags = {"boolean": leaf.get("type") == "boolean", "words": path in worded}
                described[path] = cast(FieldSpec, paths | {flag: True for flag, holds in flags.items() if holds})
        return described

    def attached_name(self, index: str) -> str:
        """The collection whose field the index has, if any."""
        psm = self.indices[index]["mappings"].get("properties", {}).get("psm", {})
        name = str(psm.get("properties", {}).get("id", {}).get("meta", {}).get("psm_es", ""))
        if psm and not name:
            raise PsmError(f"{index} has a field named psm of its own, which psm-es would overwrite.")
        return name

    def attached_names(self) -> set[str]:
        return {self.attached_name(index) for index in self.indices} - {""}

    def vector_dimensions(self) -> set[int]:
        """Of our field, as an earlier `attach` mapped it."""
        leaves = (dict(_leaves(index["mappings"])) for index in self.indices.values())
        mapped = (each.get(path, {}) for each in leaves for path in ("psm.vector", "psm.knn"))
        return {field[name] for field in mapped for name in ("dims", "dimension") if name in field}

    def takes_native_vectors(self, dialect: Dialect) -> bool:
        if isinstance(dialect, Elasticsearch):
            # An owner who reads a document and writes it back would lose a vector that `_source` leaves out.
            return not self.any_setting("mapping.exclude_source_vectors", "true")
        is_scanned = self.leaves().get("psm.embedding", {}).get("doc_values", False)
        return not (is_scanned or self.any_setting("knn", "false", "none") or self.any_setting(DERIVED_SOURCE, "true"))

    def check_updatable(self) -> None:
        for index, body in self.indices.items():
            if body.get("data_stream"):
                raise PsmError(f"{self.name} is a data stream, whose documents cannot be updated.")
            if "psm_es" in body["mappings"].get("_meta", {}):
                raise PsmError(f"{self.name} was made by psm-es, and has its field already.")
            if lost := _lost_fields(body):
                raise PsmError(
                    f"{index} does not keep these fields whole in _source, so an update would lose them: "
                    f"{', '.join(lost)}. Nothing was written. `psm-es export --format fields` serves such an index."
                )


def _leaves(mapping: Json, prefix: str = "", nested: bool = False) -> Iterator[tuple[str, Json]]:
    for name, field in mapping.get("properties", {}).items():
        if "properties" in field:
            yield from _leaves(field, f"{prefix}{name}.", nested or field.get("type") == "nested")
        elif field.get("type") != "alias":
            yield prefix + name, field | {"inside_nested": nested}


def _lost_fields(index: Json) -> list[str]:
    source = index["mappings"].get("_source", {})
    leaves = dict(_leaves(index["mappings"]))
    mode = str(source.get("mode") or index["settings"].get("index.mapping.source.mode")).lower()
    if source.get("enabled") is False or mode in ("disabled", "synthetic"):
        return sorted(leaves) or ["all of them"]

    def matches(path: str, patterns: list[str]) -> bool:
        return any(fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}.*") for pattern in patterns)

    def is_cut(path: str) -> bool:
        # A pattern may also reach inside a field, such as some keys of a `flattened` one.
        excludes = source.get("excludes", [])
        return matches(path, excludes) or any(pattern.startswith(f"{path}.") for pattern in excludes)

    return [
        path
        for path in sorted({*leaves, "psm.embedding", "psm.vector", "psm.knn"})
        if is_cut(path) or not matches(path, source.get("includes") or ["*"])
    ]
