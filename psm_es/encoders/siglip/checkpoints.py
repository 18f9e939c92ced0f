"""The published models that the built-in encoders are made from, and how each prepares its input."""

import hashlib
import logging
import os
import string
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from psm_es import paths
from psm_es.errors import PsmError

WEIGHTS = "model.safetensors"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    repository: str
    revision: str
    """The commit that is downloaded, whatever its owner publishes later."""
    sha256: str
    """Of the weights."""
    megabytes: int
    variable: str
    """The environment variable that can name a folder with the files."""
    folder: str
    """Where the graphs are kept among the downloads. A change to the graphs needs a new name."""
    tokenizer: str
    padding: int
    dropped: str
    """The characters that were taken out of its training texts."""
    resampling: str
    float_layers: tuple[int, int]
    """How many of the first layers do not survive int8, for images and for text."""

    def fetch(self) -> Path:
        """The folder with the verified weights and the tokenizer. A file that has not changed is hashed only once."""
        folder = self._given_folder() or self._download()
        status, note = (folder / WEIGHTS).stat(), paths.downloads() / f"{self.sha256}.verified"
        stamp = f"{status.st_dev} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        with suppress(OSError):
            if note.read_text("ascii") == stamp:
                return folder
        with (folder / WEIGHTS).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != self.sha256:
                raise PsmError(f"{file.name} is not the published {self.repository}. Delete it and download it again.")
        with suppress(OSError):  # The downloads may be read-only.
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(stamp, "ascii")
        return folder

    def _given_folder(self) -> Path | None:
        if not (folder := os.environ.get(self.variable)):
            return None
        if missing := [name for name in (self.tokenizer, WEIGHTS) if not Path(folder, name).is_file()]:
            raise PsmError(f"{self.variable} names {folder}, which has no {missing[0]}.")
        return Path(folder)

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        if not try_to_load_from_cache(self.repository, WEIGHTS, revision=self.revision):
            log.info("Fetching %s from the Hugging Face hub (%d MB, once).", self.repository, self.megabytes)
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        try:
            files = [
                hf_hub_download(self.repository, name, revision=self.revision) for name in (self.tokenizer, WEIGHTS)
            ]
        except Exception as error:  # The hub passes on the errors of whichever HTTP library it uses.
            raise PsmError(
                f"Could not download {self.repository}: {str(error).partition(chr(10))[0]} Try again, set "
                f"{self.variable} to a folder with its {WEIGHTS} and {self.tokenizer}, or use --encoder classic."
            ) from error
        return Path(files[-1]).parent


CHECKPOINTS = {
    "siglip": Checkpoint(
        repository="google/siglip-base-patch16-224",
        revision="7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        sha256="2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        megabytes=815,
        variable="PSM_ES_SIGLIP",
        folder="siglip-3-int8",
        tokenizer="spiece.model",
        padding=1,
        dropped=string.punctuation,
        resampling="BICUBIC",
        float_layers=(0, 0),
    ),
    "siglip2": Checkpoint(
        repository="google/siglip2-base-patch16-224",
        revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        sha256="612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
        megabytes=1505,
        variable="PSM_ES_SIGLIP2",
        folder="siglip2-4-int8",
        tokenizer="tokenizer.model",
        padding=0,
        dropped="",
        resampling="BILINEAR",
        # They raise the images' mean cosine to float32 from 0.98 to 0.996, and short texts' lowest from 0.994 to 0.998.
        float_layers=(1, 1),
    ),
}
