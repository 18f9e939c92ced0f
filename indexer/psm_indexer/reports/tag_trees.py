"""A document's tags as paths. A photo manager replaces a photo's tree by what a sidecar says, so none may be lost."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from psm_es.errors import BadImage
from psm_es.store.files import check_inside
from psm_es.text.words import key
from psm_indexer.features.locations import Locations
from psm_indexer.metadata import keyword_paths
from psm_indexer.metadata.head import is_file, words_of_file
from psm_indexer.sources.names import Names
from psm_indexer.sources.record import Record

Levels = list[str]


def paths_in_files(reference: str, places: Locations, names: Names) -> list[Levels]:
    """As the photo and its sidecars have them now, which may be later than the last `index`."""
    with suppress(BadImage):
        if is_file(location := places.locate(reference)):
            if places.confined:
                check_inside(places.root, location)
            record = Record("", location, sidecars=names.sidecars(location))
            return keyword_paths(record, words_of_file(record))
    return []


def tree_of(
    tags: Sequence[str],
    in_files: list[Levels],
    broader: Iterable[tuple[str, str]],
    rejected: Collection[str],
    language: str,
) -> list[Levels]:
    """A rejected tag leaves the end of a path. `broader` places the tags that no file has."""
    paths, parents = list(in_files), dict(broader)
    placed = {key(level, language) for levels in paths for level in levels}
    above = set(parents.values())
    for tag in sorted(tags, key=above.__contains__):
        if key(tag, language) not in placed:
            levels = [tag]
            while (parent := parents.get(levels[0])) and parent not in levels:
                levels.insert(0, parent)
            paths.append(levels)
            placed.update(key(level, language) for level in levels)
    for levels in paths:
        while levels and key(levels[-1], language) in rejected:
            levels.pop()
    return list(map(list, dict.fromkeys(map(tuple, filter(None, paths)))))
