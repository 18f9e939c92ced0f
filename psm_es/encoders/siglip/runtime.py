"""Running SigLIP. The int8 graphs are built from the published weights on first use, and kept."""

import logging
import shutil
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnxruntime
from filelock import FileLock
from joblib import cpu_count
from PIL import Image
from sentencepiece import SentencePieceProcessor

from psm_es import paths
from psm_es.encoders import Space, hub
from psm_es.encoders.siglip.checkpoints import CHECKPOINTS, WEIGHTS, Checkpoint
from psm_es.encoders.siglip.shapes import SIDE, TOKENS, WIDTH
from psm_es.encoders.siglip.shortcut import WHOLE, Shortcut, fit_shortcut
from psm_es.errors import PsmError
from psm_es.model.numerics import blocks
from psm_es.vectors import Floats, Indices, unit

END_OF_TEXT = 1
MANY_WORDS = 500
"""Up to this many, every word is read whole. A larger vocabulary is skimmed, which is five times as fast."""
LEAST_SKIMMED = 40
MOST_SKIMMED = 1500
"""The sizes of a group that is skimmed."""
WHOLE_GROUP = 4
STUDIED = 16
"""How many texts of a skimmed group are read whole, to learn its shortcut."""
SKIM_POSITIONS = 96

log = logging.getLogger(__name__)


def load(space: Space) -> "Siglip":
    """On a GPU if that works. It never has to: PyTorch may be another program's, broken, or out of memory."""
    try:
        if device := hub.accelerator():
            encoder = SiglipOnTorch(CHECKPOINTS[space.name], device)
            encoder.texts([""])
            return encoder
    except PsmError:
        raise
    except Exception as error:
        log.warning("PyTorch failed with %s, so the processor encodes.", type(error).__name__)
    return Siglip(CHECKPOINTS[space.name])


class Siglip:
    calls_per_core = 1

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.folder = paths.downloads() / checkpoint.folder
        self._sessions: dict[tuple[str, bool], Any] = {}
        self._lock = threading.Lock()

    def prepare(self) -> None:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        if not self.folder.exists():
            with FileLock(f"{self.folder}.lock"):
                if not self.folder.exists():
                    self._build()

    def image(self, picture: Image.Image, alone: bool = False) -> Floats:
        return unit(self._session("image", alone).run(None, {"pixels": self._pixels(picture)})[0][0])

    def texts(self, texts: Sequence[str], alone: bool = False) -> Floats:
        # One at a time, because the texts of a batch share their scale of quantisation.
        vectors = [self._read(row[None], WHOLE, alone)[0] for row in self._tokens(texts)]
        return unit(np.array(vectors).reshape(-1, WIDTH))

    def group_words(self, prompts: Sequence[str]) -> list[Indices]:
        """Only prompts of one length can be skimmed together."""
        lengths = (self._tokens(prompts) != self.checkpoint.padding).sum(axis=1)
        groups: list[Indices] = []
        for rows in (np.flatnonzero(lengths == length) for length in np.unique(lengths)):
            is_skimmed = len(prompts) > MANY_WORDS and len(rows) >= LEAST_SKIMMED
            groups += np.array_split(rows, -(-len(rows) // (MOST_SKIMMED if is_skimmed else WHOLE_GROUP)))
        return sorted(groups, key=len, reverse=True)

    def words(self, prompts: Sequence[str]) -> Floats:
        if len(prompts) < LEAST_SKIMMED:
            return self.texts(prompts)
        tokens = self._tokens(prompts)
        studied = np.random.default_rng(0).permutation(len(prompts))[:STUDIED]
        shortcut = fit_shortcut((np.concatenate(self._read(tokens[[row]], WHOLE)[1:]) for row in studied), tokens)
        batches = blocks(len(prompts), SKIM_POSITIONS // len(shortcut.positions))
        return unit(np.concatenate([self._read(tokens[rows], shortcut)[0] for rows in batches]))

    def _pixels(self, picture: Image.Image) -> "np.ndarray[Any, np.dtype[np.uint8]]":
        return np.asarray(picture.resize((SIDE, SIDE), Image.Resampling[self.checkpoint.resampling]))[None]

    def _tokens(self, texts: Sequence[str]) -> Indices:
        """The model was trained on lower-case text, padded to full length with no mask."""
        tokens = np.full((len(texts), TOKENS), self.checkpoint.padding, np.int64)
        dropped = str.maketrans("", "", self.checkpoint.dropped)
        for row, text in zip(tokens, texts, strict=True):
            ids = [*self._tokenizer.encode(text.lower().translate(dropped))[: TOKENS - 1], END_OF_TEXT]
            row[: len(ids)] = ids
        return tokens

    def _read(self, tokens: Indices, shortcut: Shortcut, alone: bool = False) -> list[Floats]:
        rows = np.asarray(self._table[tokens[:, shortcut.positions]])
        return list(self._session("text", alone).run(None, {"tokens": rows, **vars(shortcut)}))

    @cached_property
    def _table(self) -> Any:
        self.prepare()
        return np.load(self.folder / "tokens.npy", mmap_mode="r")

    @cached_property
    def _tokenizer(self) -> Any:
        self.prepare()
        return SentencePieceProcessor(model_proto=(self.folder / self.checkpoint.tokenizer).read_bytes())

    def _session(self, tower: str, alone: bool) -> Any:
        with self._lock:
            if (tower, alone) not in self._sessions:
                self.prepare()
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = min(cpu_count(), 8) if alone else 1
                # Threads that spin after a query would take the cores from an engine on the same machine.
                options.add_session_config_entry("session.force_spinning_stop", "1")
                path, providers = str(self.folder / f"{tower}.onnx"), ["CPUExecutionProvider"]
                self._sessions[tower, alone] = onnxruntime.InferenceSession(path, options, providers=providers)
            return self._sessions[tower, alone]

    def _build(self) -> None:
        from safetensors.numpy import load_file

        from psm_es.encoders.siglip.towers import image_tower, text_tower, token_table

        source = self.checkpoint.fetch()
        log.info("Building the encoder, once.")
        weights = load_file(source / WEIGHTS)
        with paths.replacing(self.folder) as folder:
            folder.mkdir()
            (folder / "image.onnx").write_bytes(image_tower(weights, self.checkpoint.float_layers[0]))
            (folder / "text.onnx").write_bytes(text_tower(weights, self.checkpoint.float_layers[1]))
            np.save(folder / "tokens.npy", token_table(weights))
            shutil.copyfile(source / self.checkpoint.tokenizer, folder / self.checkpoint.tokenizer)


class SiglipOnTorch(Siglip):
    """The same pixels and tokens through PyTorch in float32, for a GPU. Its vectors can be mixed with the int8 ones."""

    calls_per_core = hub.CALLS_PER_CORE

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        super().__init__(checkpoint)
        self.device = device
        self._towers: hub.Towers | None = None

    def prepare(self) -> None:
        self._loaded()

    def image(self, picture: Image.Image, alone: bool = False) -> Floats:
        pixels = self._pixels(picture).transpose(0, 3, 1, 2).astype(np.float32) / 127.5 - 1
        return self._loaded().image({"pixel_values": pixels})

    def texts(self, texts: Sequence[str], alone: bool = False) -> Floats:
        return self._loaded().texts({"input_ids": self._tokens(texts)})

    def group_words(self, prompts: Sequence[str]) -> list[Indices]:
        return hub.batches_of(prompts)

    def words(self, prompts: Sequence[str]) -> Floats:
        return self.texts(prompts)

    def _loaded(self) -> hub.Towers:
        with self._lock:
            if self._towers is None:
                self.folder = self.checkpoint.fetch()
                self._towers = hub.Towers.of_base_siglip(self.folder, self.device)
            return self._towers
