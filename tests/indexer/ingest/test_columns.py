"""From a manifest's cells to typed fields to range queries, without an engine."""

import csv
import operator
import tempfile
from contextlib import suppress
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manifests import records
from psm_es.errors import PsmError
from psm_es.query.filters import range_filter
from psm_es.text.dates import DAY_FIRST, periods
from psm_es.text.numbers import as_number
from psm_indexer.ingest.own.column_types import ColumnType, Tally
from psm_indexer.ingest.own.columns import Columns

pytestmark = pytest.mark.quick

COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=100)


class Column:
    """A manifest with one column of cells, read as `index` reads it."""

    def __init__(self, cells, name="made", type=None, delimiter=","):
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "m.csv").open("w", newline="", encoding="utf-8") as file:
                rows = [(f"{number}.jpg", cell) for number, cell in enumerate(cells)]
                csv.writer(file, delimiter=delimiter).writerows([("path", name), *rows])
            found = records(Path(folder, "m.csv"))
        tally = Tally({name: type} if type else {})
        for record in found:
            tally.add(record)
        columns = Columns(tally.types())
        self.name, self.spec, [self.summary] = name, columns.specs()[name], columns.summary()
        self.documents, self.notes = zip(*map(columns.owner_part, found), strict=True)

    def within(self, **bounds):
        """The cells, as stored, that the query's range takes."""
        [(path, ends)] = range_filter(self.spec, bounds)["range"].items()
        ends.pop("format", None)
        part, name = path.split(".")

        def fits(document):
            values = document.get(part, {}).get(name, [])
            values = values if isinstance(values, list) else [values]
            return any(all(COMPARISONS[end](value, bound) for end, bound in ends.items()) for value in values)

        return [document["fields"][self.name] for document in self.documents if fits(document)]


@pytest.mark.parametrize(
    ("cells", "bounds", "found"),
    [
        (["25/12/2018", "04/05/2019", "30/01/2021"], {"gte": "2019-05"}, ["04/05/2019", "30/01/2021"]),
        (["12/25/2018", "04/05/2019", "1/30/21 4:05 PM"], {"gte": "2019-05"}, ["1/30/21 4:05 PM"]),
        (["25.12.2018", "04.05.2019"], {"gte": "4.5.2019", "lte": "4.5.2019"}, ["04.05.2019"]),
        (["25 Dec 2018", "May 4th, 2019", "30-Jan-21"], {"gt": "2018", "lt": "2021"}, ["May 4th, 2019"]),
        (["2019-05-04", "2020-01-01", "43589"], {"lte": "2019"}, ["2019-05-04"]),
        (["c.1790", "1826-7", "1901"], {"gte": "1750", "lte": "1850"}, ["c.1790", "1826-7"]),
        (["1790s", "1799–1802", "1901", "unknown"], {"gte": "1799", "lte": "1799"}, ["1790s", "1799–1802"]),
        (["5", "20", "100", "2024-03-01"], {"gte": "10", "lte": "50"}, ["20"]),
        (["950", "1.300,50", "15.000", "99"], {"lte": "100"}, ["99"]),
        (["950", "1.300,50", "15.000"], {"gte": "2.000"}, ["15.000"]),
        (["0.125", "1.300", "(2.50)", "3-"], {"lt": "2"}, ["0.125", "1.300", "(2.50)", "3-"]),
        (["500 g", "2 kg", "1000g", "1 lb"], {"lte": "1kg"}, ["500 g", "1000g", "1 lb"]),
        (["500", "2000", "3", "2 kg"], {"lte": "600"}, ["500", "3"]),
        (["USD 20", "$5", "120.00 USD", "20 €"], {"gte": "10"}, ["USD 20", "120.00 USD"]),
        (["15k", "900", "1.5M"], {"gte": "1000", "lte": "20k"}, ["15k"]),
        (["Oslo", "Rome", "Bern"], {"gte": "C", "lte": "O"}, ["Oslo"]),
    ],
)
def test_a_range_compares_what_the_cells_mean(cells, bounds, found):
    assert Column(cells).within(**bounds) == found


@pytest.mark.parametrize("cells", [["43459", "43589"], ["20181225", "20190504"]])
def test_numbers_in_a_column_named_for_dates_are_dates(cells):
    assert Column(cells, name="Date added").within(gte="2019") == cells[1:]
    assert Column(cells, name="updates").summary["type"] == "number"


@pytest.mark.parametrize(
    ("cell", "years"),
    [
        ("exhibited 1843", [1843]),
        ("1968, cast 1969", [1968]),
        ("?c.1834", [1834]),
        ("after c.1830–1", [1830, 1831]),
        ("date not known", []),
        ("31/02/2019", []),
    ],
)
def test_a_year_among_a_cataloguers_remarks(cell, years):
    assert ColumnType("date", is_dated=True).read(cell) == [f"{year}-01-01T00:00:00" for year in years]
    assert ColumnType("date").read(cell) == []


def test_a_cell_that_does_not_fit_is_reported():
    column = Column(["5", "n/a", "20", "2024-03-01"], name="stock")
    assert column.summary["type"] == "number"
    assert ": 1, such as '2024-03-01'" in column.summary["problem"]
    assert [len(notes) for notes in column.notes] == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("cells", "type", "bound"),
    [(["01/02/2024", "02/01/2024"], "day-first", "2024-02"), (["1.300", "950"], "decimal-comma", "1000")],
)
def test_an_ambiguous_column_names_the_option_that_settles_it(cells, type, bound):
    assert f"--column-type made={type}" in Column(cells).summary["problem"]
    with pytest.raises(PsmError, match=f"--column-type made={type}"):
        Column(cells).within(gte=bound)
    assert Column(cells, type=type).within(gte=bound) == cells[:1]


@pytest.mark.parametrize(
    ("cells", "bound", "message"),
    [
        (["S", "M", "42"], "40", "holds text.*--column-type"),
        (["5", "20"], "soon", "holds numbers"),
        (["5", "20"], "1,300", "1.3 or 1300"),
        (["5", "20"], "1kg", "no unit"),
        (["500 g", "2 kg"], "1", "Give 1 a unit"),
        (["500 g", "2 kg"], "1 cm", "cannot be compared"),
        (["2019-05-04"], "soon", "holds dates"),
        (["2019-05-04"], "01/02/2019", "day or the month first"),
    ],
)
def test_a_bound_that_cannot_be_compared_is_refused(cells, bound, message):
    with pytest.raises(PsmError, match=message):
        Column(cells).within(gte=bound)


def test_a_released_collections_iso_dates_are_compared_until_it_is_indexed_again():
    query = range_filter({"exact": "fields.date", "dated": True}, {"gte": "2011", "lte": "2013-06"})
    assert query == {"range": {"fields.date": {"gte": "2011-01-01", "lt": "2013-07-01"}}}


@pytest.mark.parametrize("text", ["SKU 20", "A4", "1.2.3", "31/02/2019", "12:30", "9999", "1_000", "1900-1800"])
def test_codes_are_neither_dates_nor_numbers(text):
    assert DAY_FIRST not in periods(text)
    assert as_number(text) == (9999 if text == "9999" else None)


NUMBER_STYLES = [
    lambda cents: f"{cents / 100:.2f}",
    lambda cents: f"${cents / 100:,.2f}",
    lambda cents: f"{cents / 100:,.2f} €".translate(str.maketrans(",.", ".,")),
    lambda cents: f"CHF {cents / 100:,.2f}".replace(",", "’"),
]
DATE_STYLES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d 08:15", "%d %b %Y", "%A, %B %d, %Y"]
CENTS = st.integers(-(10**9), 10**9)
DAYS = st.dates(date(1500, 1, 1), date(2099, 12, 31))
ENDS = st.sampled_from(list(COMPARISONS))


@SEEDED
@given(st.lists(CENTS, min_size=1, max_size=8), CENTS, ENDS, st.sampled_from(NUMBER_STYLES), st.sampled_from(",;\t"))
def test_any_prices_are_found_by_their_values(values, bound, end, style, delimiter):
    column = Column(map(style, values), delimiter=delimiter)
    for limit in (bound, values[0]):
        assert column.within(**{end: style(limit)}) == [style(v) for v in values if COMPARISONS[end](v, limit)]


@SEEDED
@given(st.lists(DAYS, min_size=1, max_size=8), DAYS, ENDS, st.sampled_from(DATE_STYLES))
def test_any_dates_are_found_by_their_values_or_called_ambiguous(days, bound, end, style):
    column = Column(day.strftime(style) for day in days)
    is_open = style[:5] in ("%d/%m", "%m/%d", "%d.%m") and all(day.day <= 12 for day in days)
    assert ("unclear" in column.spec) == (is_open and any(day.day != day.month for day in days))
    for limit in () if "unclear" in column.spec else (bound, days[0]):
        expected = [day.strftime(style) for day in days if COMPARISONS[end](day, limit)]
        assert column.within(**{end: limit.isoformat()}) == expected


@SEEDED
@given(
    st.lists(st.text("0123456789.,/-: ()kgT$²٣e", min_size=1, max_size=12).filter(str.strip), min_size=2, max_size=5)
)
def test_any_cell_is_kept_as_typed_and_any_bound_gives_a_query_or_a_message(cells):
    column = Column(cells)
    assert [document["fields"]["made"] for document in column.documents] == cells
    with suppress(PsmError):
        column.within(lte=cells[0])
