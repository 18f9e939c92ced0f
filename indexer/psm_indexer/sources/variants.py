"""A row's place among those of its product, and whether that is for sale."""

from typing import NamedTuple

from psm_indexer.sources.cleaning import as_text, distinct
from psm_indexer.sources.record import Record
from psm_indexer.sources.tables import Row


class Family(NamedTuple):
    aliases: list[str]
    """The names by which a variation may refer to this row."""
    parent: str
    """For a variation, one of its product's aliases."""
    group: str
    """The id of a product that has no row of its own."""
    key: str
    """The code that a product's further rows repeat."""


def family_of(row: Row) -> Family:
    layout = row.layout
    names = (layout.parent, layout.sku, layout.group, layout.key, row.roles.get("id", [""])[0])
    parent, sku, group, key, id = (as_text(row.values.get(name)).strip() for name in names)
    return Family(distinct([sku, id and f"id:{id}"]) if layout.parent else [], parent, group, key)


class Withdrawals:
    """A product's further rows go with its first, which alone may say that it is a draft."""

    def __init__(self) -> None:
        self._reasons: dict[str, str] = {}

    def reason(self, row: Row, record: Record, family: Family, has_image: bool) -> tuple[str, bool]:
        """Why the row is not for sale, if so; and whether that is its own doing."""
        own, is_whole = (
            [record.id and f"id:{record.id}", family.key and f"key:{family.key}"],
            has_image and record.title,
        )
        for name in filter(self._reasons.__contains__, [family.parent, *([] if is_whole else own)]):
            return self._reasons[name], False
        cells = ((name, as_text(row.values.get(name)).strip()) for name in row.layout.withdrawing)
        reason = next(
            (f"{name} is {cell}" for name, cell in cells if cell.casefold() in row.layout.withdrawing[name]), ""
        )
        if reason and record.title and not family.parent:
            self._reasons |= dict.fromkeys(filter(None, [*own, *family.aliases]), reason)
        return reason, bool(reason)
