"""SigLIP on ONNX Runtime. The graphs are built from the published weights on first use, and kept."""

import hashlib
import logging
import os
import shutil
import string
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from filelock import FileLock
from joblib import cpu_count
from PIL import Image
from sentencepiece import SentencePieceProcessor

from psm_es import paths
from psm_es.encoders.shapes import TOKENS, WIDTH
from psm_es.encoders.shortcut import WHOLE, Shortcut, fit_shortcut
from psm_es.errors import PsmError
from psm_es.model.numerics import blocks
from psm_es.vectors import Floats, Indices, unit

REPOSITORY = "google/siglip-base-patch16-224"
WEIGHTS_SHA256 = "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8"
DOWNLOAD_MB = 815
SIDE = 224
END_OF_TEXT = 1
STUDIED = 16
"""How many texts `skim` reads whole, to learn its shortcut."""
SKIM_POSITIONS = 96
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)

log = logging.getLogger(__name__)


class Siglip:
    def __init__(self, quantised: bool | None = None) -> None:
        gpu = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
        self.providers = ["CUDAExecutionProvider"] * gpu + ["CPUExecutionProvider"]
        # The int8 operators run on processors only.
        self.quantised = not gpu if quantised is None else quantised
        self.folder = paths.downloads() / f"siglip-2-{'int8' if self.quantised else 'float32'}"
        self._sessions: dict[tuple[str, bool], Any] = {}
        self._lock = threading.Lock()

    def prepare(self) -> None:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        if not self.folder.exists():
            with FileLock(f"{self.folder}.lock"):
                if not self.folder.exists():
                    self._build(_published_files())

    def image(self, picture: Image.Image, alone: bool = False) -> Floats:
        pixels = np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC))
        return unit(self._session("image", alone).run(None, {"pixels": pixels[None]})[0][0])

    def texts(self, texts: Sequence[str], alone: bool = False) -> Floats:
        # One at a time, because the texts of a batch share their scale of quantisation.
        vectors = [self._read(row[None], WHOLE, alone)[0] for row in self._tokens(texts)]
        return unit(np.array(vectors).reshape(-1, WIDTH))

    def skim(self, texts: Sequence[str]) -> Floats:
        tokens = self._tokens(texts)
        studied = np.random.default_rng(0).permutation(len(texts))[:STUDIED]
        shortcut = fit_shortcut((np.concatenate(self._read(tokens[[row]], WHOLE)[1:]) for row in studied), tokens)
        batches = blocks(len(texts), SKIM_POSITIONS // len(shortcut.positions))
        return unit(np.concatenate([self._read(tokens[rows], shortcut)[0] for rows in batches]))

    def lengths(self, texts: Sequence[str]) -> Indices:
        counts: Indices = (self._tokens(texts) != END_OF_TEXT).sum(axis=1)
        return counts

    def _tokens(self, texts: Sequence[str]) -> Indices:
        """The tower was trained on lower-case text without punctuation, padded to full length with no mask."""
        tokens = np.full((len(texts), TOKENS), END_OF_TEXT, np.int64)
        for row, text in zip(tokens, texts, strict=True):
            ids = self._tokenizer.encode(text.lower().translate(_NO_PUNCTUATION))[: TOKENS - 1]
            row[: len(ids)] = ids
        return tokens

    def _read(self, tokens: Indices, shortcut: Shortcut, alone: bool = False) -> list[Floats]:
        return list(self._session("text", alone).run(None, {"tokens": tokens[:, shortcut.positions], **vars(shortcut)}))

    @cached_property
    def _tokenizer(self) -> Any:
        self.prepare()
        return SentencePieceProcessor(model_proto=(self.folder / "spiece.model").read_bytes())

    def _session(self, tower: str, alone: bool) -> Any:
        with self._lock:
            if (tower, alone) not in self._sessions:
                self.prepare()
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = min(cpu_count(), 8) if alone else 1
                # Threads that spin after a query would take the cores from an engine on the same machine.
                options.add_session_config_entry("session.force_spinning_stop", "1")
                path = str(self.folder / f"{tower}.onnx")
                self._sessions[tower, alone] = onnxruntime.InferenceSession(path, options, providers=self.providers)
            return self._sessions[tower, alone]

    def _build(self, source: Path) -> None:
        from safetensors.numpy import load_file

        from psm_es.encoders.towers import image_tower, text_tower

        file = source / "model.safetensors"
        with file.open("rb") as stream:
            if hashlib.file_digest(stream, "sha256").hexdigest() != WEIGHTS_SHA256:
                raise PsmError(f"{file} is not the published {REPOSITORY}. Delete it and download it again.")
        log.info("Building the encoder, once.")
        weights = load_file(file)
        with paths.replacing(self.folder) as folder:
            folder.mkdir()
            (folder / "image.onnx").write_bytes(image_tower(weights, self.quantised))
            (folder / "text.onnx").write_bytes(text_tower(weights, self.quantised))
            shutil.copyfile(source / "spiece.model", folder / "spiece.model")


def _published_files() -> Path:
    names = ("spiece.model", "model.safetensors")
    if folder := os.environ.get("PSM_ES_SIGLIP"):
        if missing := [name for name in names if not Path(folder, name).is_file()]:
            raise PsmError(f"PSM_ES_SIGLIP names {folder}, which has no {missing[0]}.")
        return Path(folder)
    from huggingface_hub import hf_hub_download

    log.info("Fetching %s from the Hugging Face hub (%d MB, once).", REPOSITORY, DOWNLOAD_MB)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        files = [hf_hub_download(REPOSITORY, name) for name in names]
    except Exception as error:  # The hub passes on the errors of whichever HTTP library it uses.
        raise PsmError(
            f"Could not download {REPOSITORY}: {str(error).partition(chr(10))[0]} Try again, set PSM_ES_SIGLIP to "
            "a folder with its model.safetensors and spiece.model, or use --encoder classic."
        ) from error
    return Path(files[-1]).parent
