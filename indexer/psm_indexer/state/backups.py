"""The backup file: what a collection cannot rebuild, as JSON that names no engine."""

import json
import os
import time
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import get_origin

from psm_es import paths
from psm_es.engine.dialect import Json
from psm_es.errors import NotFound, PsmError
from psm_es.store.collection import Collection
from psm_es.store.versions import Format, from_stored
from psm_indexer.state.corrections import VERDICTS, Correction, read_corrections
from psm_indexer.state.options import ModelOptions, next_options, requested_options

BACKUP_FORMAT = Format(1)
KIND = "psm-es backup"


@dataclass(frozen=True)
class Backup:
    corrections: list[Correction]
    options: ModelOptions | None
    """None if only corrections were left, as after `detach`."""
    made_with: Json
    """The name, language, encoder and source, for whoever makes the collection again."""

    @staticmethod
    def of(collection: Collection) -> "Backup":
        pointer = collection.find_pointer()
        corrections = sorted(read_corrections(collection), key=lambda each: (each.at, each.id, each.key))
        if pointer is None:
            options = requested_options(collection)
            if not corrections and not options:
                raise NotFound(f"There is no collection named {collection.name}. `psm-es list` shows the names.")
            return Backup(corrections, options, {"name": collection.name})
        made_with = {"language": pointer.language, "encoder": pointer.space.name, "source": pointer.source}
        return Backup(corrections, next_options(collection, pointer), {"name": collection.name} | made_with)

    @staticmethod
    def read(path: Path) -> "Backup":
        """Checks the whole file, so that nothing is restored from a damaged one."""
        try:
            stored = json.loads(path.read_bytes())
            if stored["kind"] != KIND:
                raise ValueError
            stored = BACKUP_FORMAT.read(stored, str(path))
            corrections = [Correction.read(each) for each in stored["corrections"]]
            options = from_stored(ModelOptions, stored["options"]) if stored["options"] else None
            _check_types(options or ModelOptions())
            for correction in corrections:
                _check_types(correction)
            if any(correction.verdict not in VERDICTS for correction in corrections):
                raise ValueError
            return Backup(corrections, options, dict(stored["made_with"]))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise PsmError(f"{path} is not a whole backup of psm-es, and was left as it is.") from None

    def write(self, path: Path) -> None:
        """Only its owner can read the file. It may replace an earlier backup that it takes in, and nothing else."""
        if path.exists() and not path.is_file():
            raise PsmError(f"{path} is not a regular file.")
        if path.exists() and path.stat().st_size:
            self._check_takes_in(Backup.read(path), path)
        head = {"kind": KIND, "format": BACKUP_FORMAT.version, "at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
        with paths.replacing(path.resolve()) as scratch, scratch.open("w", encoding="utf-8") as file:
            scratch.chmod(0o600)
            json.dump(head | asdict(self), file, ensure_ascii=False, indent=1)
            # `drop` deletes the only other copy next.
            file.flush()
            os.fsync(file.fileno())

    def _check_takes_in(self, earlier: "Backup", path: Path) -> None:
        """Verdicts are only ever added, so a later backup of the same collection has them all."""
        name, theirs = self.made_with.get("name"), earlier.made_with.get("name")
        held = {(each.word, each.verdict, each.at) for each in self.corrections}
        lost = replace(earlier, corrections=[c for c in earlier.corrections if (c.word, c.verdict, c.at) not in held])
        if lost.verdicts or (theirs != name and earlier.options not in (None, self.options)):
            what = f"{lost.verdicts:,} verdicts" if lost.verdicts else "options"
            raise PsmError(
                f"{path} is a backup of {theirs}, with {what} that {name} does not have, and was left as it is. "
                "Check --name, or choose another file."
            )

    def joined(self, earlier: "Backup") -> "Backup":
        corrections = list(dict.fromkeys([*earlier.corrections, *self.corrections]))
        return Backup(corrections, self.options or earlier.options, earlier.made_with | self.made_with)

    @property
    def verdicts(self) -> int:
        """How many were given. One that followed its picture to another file is stored again, and counts once."""
        return len({(each.key, each.at, each.subject) for each in self.corrections})


def _check_types(part: Correction | ModelOptions) -> None:
    for field in fields(part):
        kind = get_origin(field.type) or field.type
        if not isinstance(getattr(part, field.name), (int, float) if kind is float else kind):  # type: ignore[arg-type]
            raise TypeError
