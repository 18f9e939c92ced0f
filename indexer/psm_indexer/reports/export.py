"""Tags and predictions as files. Predictions are marked, so that `index` never learns from them."""

import csv
import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from psm_es.document.fields import OURS, mapping
from psm_es.document.predicted import assess
from psm_es.document.schema import Document, is_url
from psm_es.document.shown import current_tags, word_list
from psm_es.engine.dialect import Json
from psm_es.model.semantic import CONFIDENT
from psm_es.ranker import Ranker
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_es.text.words import key
from psm_indexer.features.locations import Locations, shown
from psm_indexer.ledger import Ledger
from psm_indexer.progress import Progress, silent
from psm_indexer.reports.sidecars import write_sidecars
from psm_indexer.reports.tag_trees import paths_in_files, tree_of
from psm_indexer.sources.ids import scratch_database
from psm_indexer.sources.names import Names
from psm_indexer.sources.urls import public
from psm_indexer.writing.reviews import among, reviewed_ids
from psm_indexer.writing.targets import target_of, writer_for

COLUMNS = ("id", "path", "title", "tags", "people", "predicted_words", "predicted_probabilities")


@dataclass(frozen=True)
class Scope:
    """Which documents are exported, and which of their predictions."""

    query: str = ""
    reviewed: bool = False
    min_probability: float = CONFIDENT
    top: int | None = None

    def filter(self, collection: Collection) -> Json:
        hits = [Ranker(collection.engine, collection.name).query(self.query)] if self.query else []
        return {"bool": {"filter": [OURS, *hits, *([among(reviewed_ids(collection))] if self.reviewed else [])]}}


def export(
    collection: Collection,
    kind: str,
    output: Path,
    scope: Scope,
    progress: Progress = silent,
    short_names: bool = False,
) -> Json:
    """With `short_names`, the sidecar of `photo.jpg` is `photo.xmp`."""
    pointer = collection.pointer()
    collection.generation(pointer)
    wanted = scope.filter(collection)
    total, name = collection.engine.count(pointer.index, wanted), collection.name

    def batches() -> Iterator[list[Document]]:
        done, target = 0, target_of(pointer)
        for hits in collection.engine.scan(pointer.index, {"query": wanted, "_source": target.source}, 250):
            yield list(filter(None, map(target.document, hits)))
            progress("Exporting", done := done + len(hits), total)

    rows = (row for documents in batches() for row in _rows(documents, collection, pointer, scope))
    output.mkdir(parents=True, exist_ok=True)
    files, kept = [], []
    with closing(Ledger(output, "--output")) as ledger:
        if kind == "csv":
            files.append(ledger.write(f"{name}.csv", lambda file: _write_csv(file, rows)))
        elif kind == "jsonl":
            lines = (json.dumps({name: row[name] for name in COLUMNS}, ensure_ascii=False) + "\n" for row in rows)
            files.append(ledger.write(f"{name}.jsonl", lambda file: file.writelines(lines)))
        elif kind == "fields":
            # As any index can take them, whatever its settings.
            plain = pointer.with_native_vectors(False)
            psm = mapping(collection.engine.dialect, plain, name)
            files.append(
                ledger.write(
                    f"{name}.mapping.json", lambda file: json.dump({"properties": {"psm": psm}}, file, indent=1)
                )
            )
            writer = writer_for(collection, plain)
            fields = (
                json.dumps({"id": built["id"], "psm": built}) + "\n"
                for batch in batches()
                for built in writer.build(batch)
            )
            files.append(ledger.write(f"{name}.fields.jsonl", lambda file: file.writelines(fields)))
        else:
            kept = write_sidecars(ledger, _with_trees(rows, pointer), short_names)
    return {
        "folder": str(output),
        "files": list(map(str, files)),
        "count": max(total - len(kept), 0),
        "not_overwritten": kept,
    }


def _rows(documents: list[Document], collection: Collection, pointer: Pointer, scope: Scope) -> Iterator[Json]:
    generation, places = collection.generation(pointer), Locations.of(pointer)
    assessment = assess(documents, generation)
    for document, probabilities, evidence in zip(
        documents, assessment.prediction.probabilities, assessment.evidence, strict=True
    ):
        record = document.description
        tags: dict[str, str] = {}
        for tag in current_tags(document, pointer.language):
            tags.setdefault(key(tag, pointer.language), tag)
        rejected = {key(c["word"], pointer.language) for c in document.corrections.values() if c["verdict"] == "no"}
        likely = probabilities * ((abs(evidence) < 1) & (probabilities >= scope.min_probability))
        confident = word_list(likely, generation, int((likely > 0).sum()))[: scope.top]
        references = list(document.files)
        images = [public(each) if is_url(each) else shown(each) for each in map(places.locate, references)]
        yield {
            "id": public(document.id),
            "path": images if len(images) > 1 else "".join(images),
            "title": record.title,
            "tags": list(tags.values()),
            "people": record.people,
            "predicted_words": [each["word"] for each in confident],
            "predicted_probabilities": [round(each["probability"], 3) for each in confident],
            "references": references,
            "broader": record.broader,
            "rejected": rejected,
        }


def _with_trees(rows: Iterator[Json], pointer: Pointer) -> Iterator[Json]:
    places = Locations.of(pointer)
    with closing(scratch_database()) as database:
        names = Names(database)
        for row in rows:
            in_files = [path for each in row["references"] for path in paths_in_files(each, places, names)]
            yield row | {"tree": tree_of(row["tags"], in_files, row["broader"], row["rejected"], pointer.language)}


def _write_csv(file: TextIO, rows: Iterator[Json]) -> None:
    # Without the byte order mark, Excel misreads accents.
    file.write("\ufeff")
    writer = csv.writer(file)
    writer.writerow(COLUMNS)
    for row in rows:
        cells = ("; ".join(map(str, row[name])) if isinstance(row[name], list) else row[name] for name in COLUMNS)
        writer.writerow(map(spreadsheet_text, cells))


def spreadsheet_text(cell: str) -> str:
    """A spreadsheet would run some cells as formulas."""
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
