"""The tags and names among the keywords that a photo's blocks and sidecars hold."""

from psm_indexer.metadata.facts import Facts
from psm_indexer.sources.cleaning import distinct, is_boilerplate, split_tags
from psm_indexer.sources.keywords import levelled, names_in, without_bookkeeping


def tags_and_people(beside: list[Facts], inside: list[Facts]) -> tuple[list[str], list[str], list[str]]:
    """With the keywords that the tags are levels of. A sidecar's replace the file's: editors correct them there."""
    named = [name for source in beside + inside for name in source.people]
    corrected, original = (
        _keywords([each for each in some if each.is_final] or some, named) for some in (beside, inside)
    )
    keywords = corrected if corrected or any(source.is_final for source in beside) else original
    tags = split_tags(keywords)
    # A name stays one even if the sidecar has it as a plain keyword.
    return tags, distinct(named + [name for name in names_in(corrected + original) if name in tags]), keywords


def _keywords(sources: list[Facts], names: list[str]) -> list[str]:
    whole = {*names, *split_tags([path for source in sources for path in source.paths])}
    found = []
    for source in sources:
        found += [part for keyword in source.keywords for part in _parts(keyword, len(source.keywords) == 1, whole)]
        found += source.paths
    # `photo` may be a keyword of the owner's, and `EPSON DSC picture` is not.
    found = [keyword for keyword in distinct(found) if keyword.isalnum() or not is_boilerplate(keyword)]
    return without_bookkeeping([levelled(keyword) for keyword in found])


def _parts(keyword: str, is_alone: bool, whole: set[str]) -> list[str]:
    """Some programs put all keywords in one item. `Smith, John` among other items is one keyword."""
    if keyword.strip() in whole:
        return [keyword]
    if ";" in keyword:
        return keyword.split(";")
    return keyword.split(",") if "|" not in keyword and (is_alone or keyword.count(",") > 1) else [keyword]
