"""An evaluation as one HTML file, plots included."""

import math
from contextlib import closing
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment

from psm_es.engine.dialect import Json
from psm_indexer.ledger import Ledger

MARK = '<meta name="generator" content="psm-es evaluate">'
COLUMNS = {
    "map": "mAP",
    "precision_at_1": "P@1",
    "precision_at_5": "P@5",
    "precision_at_10": "P@10",
    "precision_at_20": "P@20",
    "f1": "F1 at 5",
    "n_plus": "N+",
    "hit_rate_at_3": "Hit in top 3",
}


def check_writable(path: Path) -> None:
    with closing(_ledger(path)) as ledger:
        ledger.check(path.name)


def write_page(result: Json, path: Path) -> None:
    template = Environment(autoescape=True).from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    with closing(_ledger(path)) as ledger:
        ledger.write(path.name, lambda file: file.write(template.render(**result, columns=COLUMNS, log=math.log10)))


def _ledger(path: Path) -> Ledger:
    return Ledger(path.parent, "--report", is_older=lambda page: MARK.encode() in page.read_bytes())
