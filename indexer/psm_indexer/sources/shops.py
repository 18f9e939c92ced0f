"""What a shop's export says besides words: which rows are one product, and which are not for sale."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from psm_indexer.sources.profile import Profile

# Shop programs write these values in English, whatever the language of the header.
_KINDS = {"simple", "variable", "variation", "configurable", "grouped", "bundle", "external", "virtual", "downloadable"}
_ON_SALE = {"active", "published", "publish", "enabled", "visible", "catalog", "search", "catalog, search"}
_WITHDRAWN = {"draft", "archived", "unlisted", "private", "pending", "proposed", "rejected", "trash", "disabled"}
_WITHDRAWN |= {"hidden", "not visible individually"}
_YES = {"1", "true", "yes", "y", "wahr", "vrai"}
_NO = {"0", "-1", "2", "false", "no", "n", "falsch", "faux"}
"""WooCommerce's drafts are -1, and Magento's disabled products 2."""
_LIVE = r"(is )?(published( on online store)?|publie|pubb?lica[dt]o|veroffentlicht|gepubliceerd|a[ck]ti[vf]e?|visible"
_LIVE += r"|online|enabled)"
_PRICE = re.compile(r"\b(price|preis|prix|precio|prezzo|preco|prijs|cena)\b")
_SKU = r"(variant )?sku|ugs|nummer|handle( id)?|url handle"
_GROUP = r"group id|parent sku"
MOST_NAMED = 0.8
"""The share of a parent column's cells that must name a row of the sample."""
MOST_NAMESAKES = 10


def holds_kinds(column: Profile) -> bool:
    kinds = {kind.strip() for value in column.values for kind in value.split(",")}
    return bool(kinds) and kinds <= _KINDS


def is_shop(columns: Sequence[Profile]) -> bool:
    return any(
        _PRICE.search(each.hint) or each.is_named(f"(?!nummer|handle$)({_SKU})") or holds_kinds(each)
        for each in columns
    ) or {"handle", "image src"} <= {each.hint for each in columns}


def withdrawing_values(column: Profile) -> set[str]:
    """The values by which this column of a shop takes a row off sale, if it is such a column."""
    if column.values and column.values <= _ON_SALE | _WITHDRAWN:
        return _WITHDRAWN
    is_flag = column.values <= _YES | _NO and (column.is_named(_LIVE) or {"1", "-1"} <= column.values)
    return _NO if is_flag else set()


def group_column(columns: Sequence[Profile], is_shop: bool) -> str:
    """Its value names a product that has no row of its own, only one for each variant."""
    named = (each.name for each in columns if each.is_named(_GROUP) and (is_shop or "item" in each.name.casefold()))
    return next(named, "")


def parent_columns(columns: Sequence[Profile], title: Profile, id: Profile) -> tuple[str, str]:
    """The column in which a variation names its product, and the one that has that name. `id:12` names an id.

    Related products are named in the same way, but only a variation's title starts with its product's.
    """
    sku = next((each.name for each in columns if each.is_named(_SKU)), "")
    places = defaultdict(list, {f"id:{cell}": [(sku, row)] for row, cell in id.by_row.items()})
    for column in (column for column in columns if column.distinct_share == 1):
        for row, cell in column.by_row.items():
            places[cell].append((column.name, row))

    def naming(column: Profile) -> Iterator[str]:
        for row, cell in column.by_row.items():
            for name, parent in places.get(cell, [])[:MOST_NAMESAKES]:
                start = title.by_row.get(parent)
                if start and parent not in column.by_row and title.by_row.get(row, "").startswith(start):
                    yield name
                    break

    for column in columns:
        if column.is_named("parent") and sku:
            return column.name, sku
        if (named := Counter(naming(column))) and named.total() >= MOST_NAMED * len(column.cells):
            return column.name, max(named, key=lambda name: (bool(name), named[name]))
    return "", ""


def key_column(columns: Sequence[Profile], title: Profile, path: Profile, id: Profile) -> str:
    """The code that a product repeats on its rows for other stores or sizes, which have no picture of their own."""

    def fits(column: Profile) -> bool:
        firsts: dict[str, int] = {}
        later = [(row, first) for row, cell in column.by_row.items() if (first := firsts.setdefault(cell, row)) != row]
        # Another store may translate the title.
        same = [path] if column.is_named(_SKU) else [path, title]
        return bool(later) and all(
            each.by_row.get(row) in (None, each.by_row.get(first)) for row, first in later for each in same
        )

    skus = [each for each in columns if each.is_named(_SKU)]
    codes = (each for each in columns if each not in (title, path, id) and each.by_row.keys() >= path.by_row.keys())
    return next((each.name for each in chain(filter(fits, chain(skus, codes)), skus)), "")
