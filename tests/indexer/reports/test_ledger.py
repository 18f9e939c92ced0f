"""psm-es replaces the files that it wrote, those of release 0.1.0 included, and no others."""

import hashlib
import sqlite3
from contextlib import closing

import pytest

from psm_es.errors import PsmError
from psm_indexer.crawl.options import Selectors
from psm_indexer.crawl.store import Store
from psm_indexer.evaluation.page import check_writable
from psm_indexer.ledger import Ledger

pytestmark = pytest.mark.quick

OLD = b'<meta name="generator" content="psm-es evaluate">'
DIGEST = hashlib.sha256(OLD).hexdigest()


def test_only_a_file_that_is_as_we_left_it_is_replaced(tmp_path):
    (tmp_path / "theirs").write_text("mine")
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    with closing(Ledger(tmp_path, "--output", is_older=lambda path: path.name == "ours")) as ledger:
        for text in ("first", "second"):
            assert ledger.write("ours", lambda file, text=text: file.write(text)).read_text() == text
        (tmp_path / "ours").write_text("edited")
        for name in ("ours", "theirs", "link"):
            with pytest.raises(PsmError, match="choose another --output"):
                ledger.write(name, lambda file: file.write("lost"))
    assert [(tmp_path / name).read_text() for name in ("ours", "theirs")] == ["edited", "mine"]


def test_a_released_export_is_ours(tmp_path):
    (tmp_path / "images.csv").write_bytes(OLD)
    with closing(sqlite3.connect(tmp_path / ".psm-es-export-1.sqlite")) as database, database:
        database.execute("create table written (name blob, digest text, primary key (name, digest))")
        database.execute("insert into written values (?, ?)", (b"images.csv", DIGEST))
    with closing(Ledger(tmp_path, "--output")) as ledger:
        assert ledger.may_write("images.csv")


def test_a_released_crawl_is_ours(tmp_path):
    Store(tmp_path, Selectors()).close()
    (tmp_path / "manifest.jsonl").write_bytes(OLD)
    with closing(sqlite3.connect(tmp_path / "crawl.sqlite")) as database, database:
        database.execute("CREATE TABLE written (digest TEXT PRIMARY KEY)")
        database.execute("INSERT INTO written VALUES (?)", (DIGEST[:32],))
    with closing(Store(tmp_path, Selectors())) as store:
        store.write("manifest.jsonl", [{"id": "a"}])
    assert (tmp_path / "manifest.jsonl").read_text() == '{"id":"a"}\n'


def test_a_released_report_is_ours(tmp_path):
    (tmp_path / "report.html").write_bytes(OLD)
    check_writable(tmp_path / "report.html")
    (tmp_path / "report.html").write_text("<p>mine")
    with pytest.raises(PsmError, match="--report"):
        check_writable(tmp_path / "report.html")
