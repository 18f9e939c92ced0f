"""Any SigLIP or CLIP model, through transformers. It needs the `torch` extra, and imports it only when used."""

import hashlib
import logging
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from packaging.version import Version
from PIL import Image

from psm_es.encoders import HUB, Space
from psm_es.encoders.gathering import Gathering
from psm_es.errors import PsmError
from psm_es.model.numerics import blocks
from psm_es.vectors import Floats, Indices, unit

MODEL_TYPES = ("siglip", "siglip2", "clip")
OLDEST_TRANSFORMERS = 5
BATCH = 32
GPU_DEVICES = ("/dev/nvidiactl", "/dev/nvmap", "/dev/kfd", "/dev/dxg")
"""Of NVIDIA, its Jetson, AMD, and Windows's subsystem."""
CALLS_PER_CORE = 3
"""While some threads wait for their batch, the others decode the next."""
_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]
"""No pickled weights and no code."""


def accelerator() -> str | None:
    """`cuda` or `mps`, if the extra is installed and PyTorch finds one."""
    # Importing PyTorch takes seconds and half a gigabyte.
    if not _has_extra() or (sys.platform == "linux" and not any(Path(each).exists() for each in GPU_DEVICES)):
        return None
    torch = import_module("torch")
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None


def batches_of(prompts: Sequence[str]) -> list[Indices]:
    return [np.arange(len(prompts))[rows] for rows in blocks(len(prompts), BATCH)]


def fingerprint_of(name: str) -> str:
    """Names the model, its exact weights and its sizes, so that a machine without the model can read the collection."""
    name = str(Path(name).expanduser().resolve()) if Path(name).expanduser().is_dir() else name
    folder = _fetch(name)
    try:
        config = _transformers().AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise PsmError(f"{name} is not a model that transformers can read: {_first_line(error)}") from error
    if config.model_type not in MODEL_TYPES:
        raise PsmError(f"{name} is a {config.model_type} model. Name a SigLIP or CLIP model.")
    vision = config.vision_config
    dimensions = config.projection_dim if config.model_type == "clip" else vision.hidden_size
    return f"{HUB}{name}|{_digest(folder)}|{dimensions}|{getattr(vision, 'image_size', 256)}"


def load(space: Space) -> "HubEncoder":
    return HubEncoder(space)


class Towers:
    """A model of transformers on a device: arrays in, unit vectors out."""

    def __init__(self, model: Any, device: str) -> None:
        self.model = model.float().eval().to(device)
        self.device = device
        self._torch = import_module("torch")
        # PyTorch spreads one call over the whole device, so calls take turns.
        self._turn = threading.Lock()
        self.image = Gathering(partial(self._run, self.model.get_image_features))

    @staticmethod
    def of_base_siglip(folder: Path, device: str) -> "Towers":
        """From the weights alone. The base model's sizes are the defaults of transformers, but for its vocabulary."""
        from safetensors import safe_open

        with safe_open(folder / "model.safetensors", "numpy") as weights:
            size = weights.get_slice("text_model.embeddings.token_embedding.weight").get_shape()[0]
        config = _transformers().SiglipConfig(text_config={"vocab_size": size})
        return Towers(_transformers().SiglipModel.from_pretrained(folder, config=config), device)

    def texts(self, inputs: Mapping[str, Any]) -> Floats:
        return self._run(self.model.get_text_features, inputs)

    def _run(self, tower: Any, inputs: Mapping[str, Any]) -> Floats:
        tensors = {name: self._torch.as_tensor(values).to(self.device) for name, values in inputs.items()}
        with self._turn, self._torch.inference_mode():
            return unit(tower(**tensors).pooler_output.cpu().numpy())


class HubEncoder:
    calls_per_core = CALLS_PER_CORE

    def __init__(self, space: Space) -> None:
        self.space = space
        self._parts: tuple[Towers, Any] | None = None
        self._lock = threading.Lock()

    def prepare(self) -> None:
        self._loaded()

    def image(self, picture: Image.Image, alone: bool = False) -> Floats:
        towers, processor = self._loaded()
        return towers.image(processor(images=[picture], return_tensors="pt"))

    def texts(self, texts: Sequence[str], alone: bool = False) -> Floats:
        towers, processor = self._loaded()
        length = towers.model.config.text_config.max_position_embeddings
        with self._lock:  # A tokenizer keeps its padding options as state.
            tokens = processor.tokenizer(
                [text.lower() for text in texts], padding="max_length", max_length=length, truncation=True
            )
        # SigLIP was trained without a mask, and CLIP reads its text before the padding.
        return towers.texts({"input_ids": tokens["input_ids"]})

    def group_words(self, prompts: Sequence[str]) -> list[Indices]:
        return batches_of(prompts)

    def words(self, prompts: Sequence[str]) -> Floats:
        return self.texts(prompts)

    def _loaded(self) -> tuple[Towers, Any]:
        with self._lock:
            if self._parts is None:
                name, transformers = self.space.name.removeprefix(HUB), _transformers()
                if fingerprint_of(name) != self.space.fingerprint:
                    raise PsmError(
                        f"The weights of {name} have changed since this collection was encoded. "
                        f"Restore them, or encode it again with --encoder {self.space.name}."
                    )
                folder = _fetch(name)
                try:
                    model = transformers.AutoModel.from_pretrained(folder, trust_remote_code=False)
                    processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
                except (OSError, ValueError, ImportError) as error:
                    raise PsmError(f"Cannot load {name}: {_first_line(error)}") from error
                self._parts = Towers(model, accelerator() or "cpu"), processor
            return self._parts


def _has_extra() -> bool:
    """Another program may have installed an older transformers, whose models return something else."""
    with suppress(PackageNotFoundError):
        return bool(find_spec("torch")) and Version(version("transformers")).major >= OLDEST_TRANSFORMERS
    return False


def _transformers() -> Any:
    if not _has_extra():
        raise PsmError(
            f"A {HUB} encoder needs the torch extra, with transformers {OLDEST_TRANSFORMERS} or later. "
            "In the checkout: pip install '.[torch]'"
        )
    transformers = import_module("transformers")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def _fetch(name: str) -> Path:
    _transformers()
    if Path(name).is_absolute():
        return Path(name)
    from huggingface_hub import snapshot_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:  # The hub passes on the errors of whichever HTTP library it uses.
        raise PsmError(f"{name} is no folder, and could not be downloaded: {_first_line(error)}") from error


def _digest(folder: Path) -> str:
    if not (weights := sorted(folder.glob("model*.safetensors"))):
        raise PsmError(f"{folder} has no model.safetensors. Pickled weights are not read.")
    digest = hashlib.sha256()
    for path in weights:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
