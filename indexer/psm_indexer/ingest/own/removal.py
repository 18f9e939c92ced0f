"""Deleting the documents whose images are gone, and not those whose images are only out of reach."""

import os
from collections import Counter
from functools import cache
from pathlib import Path

from psm_es.document.schema import psm_of
from psm_es.engine import bulk
from psm_indexer.features.locations import Locations
from psm_indexer.ingest.own.listing import Listing
from psm_indexer.ingest.run import Run
from psm_indexer.sources.folder import is_clutter


def looks_unmounted(folder: Path) -> bool:
    try:
        with os.scandir(folder) as entries:
            return all(is_clutter(entry.name) for entry in entries)
    except (OSError, ValueError):
        return True


def remove_gone(run: Run, listing: Listing, spares_unmounted: bool) -> None:
    """With `spares_unmounted`, a file under an empty folder or a broken link stays, unless it has moved."""
    engine, places = run.lease.engine, Locations.of(run.lease.pointer)
    kept: Counter[Path] = Counter()

    @cache
    def mount_point(folder: Path) -> Path | None:
        if not os.path.lexists(folder):
            return mount_point(folder.parent)
        return folder if not folder.is_file() and looks_unmounted(folder) else None

    for ids in listing.gone():
        gone = set(ids)
        for hit in engine.by_ids(run.lease.pointer.index, ids, {"_source": ["psm.images"]}) if spares_unmounted else ():
            for image in psm_of(hit).get("images", ())[:1]:
                path = Path(places.locate(image["location"]))
                place = path if path.is_symlink() and not path.exists() else mount_point(path.parent)
                if place and not listing.was_written(image["hash"]):
                    kept[place] += 1
                    gone.remove(hit["_id"])
        if gone:
            index = run.writer.pointer.index
            bulk.write(engine, (bulk.Action("delete", {"_index": index, "_id": id}) for id in gone))
            run.totals["removed"] += len(gone)
    for place, count in kept.items():
        reason = f"it is empty or leads nowhere, so its documents ({count:,}) are kept. Is a share not mounted?"
        run.skip(str(place), f"{reason} If the images are really gone, remove it or add --shrunk.")
