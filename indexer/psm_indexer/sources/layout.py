"""How a table is to be read, decided from its first rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from psm_indexer.sources import shops
from psm_indexer.sources.cleaning import has_commas_in_terms
from psm_indexer.sources.columns import Roles, find_roles, is_prediction, path_column
from psm_indexer.sources.guesses import CATEGORY, Guess, guess_roles
from psm_indexer.sources.markup import without_formatting
from psm_indexer.sources.media_root import media_root
from psm_indexer.sources.profile import Profile, profiles_of

SAMPLE_ROWS = 1000
ROOT_CATEGORY = "Default Category"
"""Magento puts it above all others."""


@dataclass
class Layout:
    chosen: dict[str, str]
    guesses: dict[str, Guess] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    """For each column whose values decided something."""
    root: str = ""
    """What goes before a path that starts with a slash."""
    with_commas: list[str] = field(default_factory=list)
    """The columns in which a comma is part of a term."""
    coded: list[str] = field(default_factory=list)
    """The columns in which a number stands for a category."""
    slashed: list[str] = field(default_factory=list)
    """The columns in which a slash parts levels."""
    withdrawing: dict[str, set[str]] = field(default_factory=dict)
    """By column, the values of a row that is not for sale."""
    group: str = ""
    parent: str = ""
    sku: str = ""
    """The column whose values `parent` names."""
    key: str = ""

    def roles(self, names: Iterable[str]) -> Roles:
        """Of the columns that a row has."""
        roles = find_roles((name for name in names if name not in self.guesses), self.chosen)
        for name in (name for name in names if name in self.guesses and self.guesses[name].role):
            roles.setdefault(self.guesses[name].role, []).append(name)
        return roles


def layout_of(sample: Sequence[Mapping[str, object]], chosen: Mapping[str, str], folder: str) -> Layout:
    layout, columns = Layout(dict(chosen)), {each.name: each for each in profiles_of(sample)}
    if "path" not in chosen and (name := path_column(sample, chosen, folder)):
        layout.chosen["path"], layout.reasons[name] = name, "its values are images"
    named = find_roles(columns, layout.chosen)
    usable = [
        each for each in columns.values() if not is_prediction(each.name) and each.name not in named.get("match", ())
    ]
    is_shop = shops.is_shop(usable)
    layout.guesses = guess_roles(usable, named, list(chosen), is_shop)
    layout.reasons |= {name: guess.reason for name, guess in layout.guesses.items()}

    roles = layout.roles(columns)
    path, title, id = (columns[roles[role][0]] if role in roles else Profile("") for role in ("path", "title", "id"))
    layout.root = media_root([cell.split(",")[0] for cell in path.cells], folder)
    if layout.root:
        layout.reasons[path.name] = f"its images are under {layout.root}"
    _find_separators(layout, [columns[name] for name in roles.get("tags", [])])
    layout.group = shops.group_column(usable, is_shop)
    if is_shop:
        layout.parent, layout.sku = shops.parent_columns(usable, title, id)
        layout.key = shops.key_column(usable, title, path, id)
        layout.withdrawing = {each.name: values for each in usable if (values := shops.withdrawing_values(each))}
    layout.reasons |= dict.fromkeys(layout.withdrawing, "it says what is not for sale")
    layout.reasons |= {name: "it says which product a variant is of" for name in (layout.group, layout.parent) if name}
    if layout.key and columns[layout.key].cells and columns[layout.key].distinct_share < 1:
        layout.reasons[layout.key] = "rows that repeat it, without another picture, are one product"
    return layout


def _find_separators(layout: Layout, columns: list[Profile]) -> None:
    for column in columns:
        if not column.has_lists and has_commas_in_terms(list(map(without_formatting, column.cells))):
            layout.with_commas.append(column.name)
            layout.reasons[column.name] = "its terms have commas in them"
        if column.is_named(CATEGORY):
            layout.coded += [column.name] * column.hint.startswith("google")
            terms = column.terms
            # Paths share a few roots, and `Jackets/Coats` is one term.
            roots = {term.partition("/")[0] for term in terms}
            if all(term.startswith(ROOT_CATEGORY) for term in terms) or (
                all("/" in term for term in terms) and len(roots) < len(set(terms))
            ):
                layout.slashed.append(column.name)
