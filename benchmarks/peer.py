"""What people compare psm-es with: SigLIP in float32, in transformers or ONNX Runtime, and the engine's own kNN search.

Run by itself, it writes the reference embeddings that the tests hold the ONNX graphs to.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from joblib import cpu_count
from PIL import Image
from safetensors.numpy import load_file
from transformers import AutoProcessor, SiglipModel

from psm_es.encoders.siglip.checkpoints import CHECKPOINTS, WEIGHTS
from psm_es.encoders.siglip.shapes import LAYERS, SIDE
from psm_es.encoders.siglip.towers import image_tower
from psm_es.engine import bulk
from psm_es.vectors import unit

BATCH = 8
HITS = 50


class Peer:
    def __init__(self, encoder, device="cpu"):
        repository = CHECKPOINTS[encoder].repository
        self.model = SiglipModel.from_pretrained(repository).eval().to(device)
        self.processor = AutoProcessor.from_pretrained(repository)

    @torch.inference_mode()
    def pictures(self, pictures):
        pixels = self.processor(images=pictures, return_tensors="pt")["pixel_values"].to(self.model.device)
        return unit(self.model.vision_model(pixel_values=pixels).pooler_output.cpu().numpy())

    def one_by_one(self, files):
        return np.concatenate([self.pictures([Image.open(file).convert("RGB")]) for file in files])

    def files(self, files):
        """Batched, with the next files decoded in a second thread."""
        with ThreadPoolExecutor(1) as reader:
            groups = [files[start : start + BATCH] for start in range(0, len(files), BATCH)]
            batches = reader.map(lambda group: [Image.open(file).convert("RGB") for file in group], groups)
            return np.concatenate([self.pictures(batch) for batch in batches])

    @torch.inference_mode()
    def texts(self, texts):
        options = {"padding": "max_length", "max_length": 64, "truncation": True, "return_tensors": "pt"}
        tokens = self.processor(text=[text.lower() for text in texts], **options)["input_ids"]
        return unit(
            np.concatenate(
                [self.model.text_model(input_ids=part).pooler_output.numpy() for part in tokens.split(BATCH)]
            )
        )


class OnnxPeer:
    """As photo managers run it, in float32. It has our graph and one call a core, which is faster than batches."""

    def __init__(self, encoder):
        checkpoint, options = CHECKPOINTS[encoder], onnxruntime.SessionOptions()
        options.intra_op_num_threads, self.resampling = 1, Image.Resampling[checkpoint.resampling]
        graph = image_tower(load_file(checkpoint.fetch() / WEIGHTS), float_layers=LAYERS)
        self.session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def files(self, files):
        def one(file):
            pixels = np.asarray(Image.open(file).convert("RGB").resize((SIDE, SIDE), self.resampling))
            return self.session.run(None, {"pixels": pixels[None]})[0][0]

        with ThreadPoolExecutor(cpu_count()) as pool:
            return unit(list(pool.map(one, files)))


def load_vectors(engine, index, batches):
    """Elasticsearch's defaults for a dense vector, which quantise it, and the vector kept out of `_source`."""
    vector = {"type": "dense_vector", "dims": 768, "similarity": "cosine"}
    engine.request(
        "PUT",
        f"/{index}",
        {
            "mappings": {"_source": {"excludes": ["vector"]}, "properties": {"vector": vector}},
            "settings": {"number_of_replicas": 0, "refresh_interval": "-1"},
        },
    )
    for rows, vectors in batches:
        documents = zip(rows, vectors.astype(np.float64).round(5).tolist(), strict=True)
        bulk.write(
            engine,
            (bulk.Action("index", {"_index": index, "_id": row["id"]}, row | {"vector": v}) for row, v in documents),
        )
    engine.refresh(index)


def nearest(engine, index, vector):
    knn = {"field": "vector", "query_vector": vector.tolist(), "k": HITS, "num_candidates": 100}
    return engine.search(index, {"knn": knn, "size": HITS})["hits"]["hits"]


if __name__ == "__main__":
    tests = Path(__file__).parents[1] / "tests"
    sys.path += [str(tests), str(tests / "psm_es/encoders")]
    from test_encoders import TEXTS, reference_pictures

    for encoder in CHECKPOINTS:
        peer = Peer(encoder)
        vectors = np.concatenate([peer.pictures(reference_pictures()), peer.texts(TEXTS)])
        np.save(tests / f"fixtures/{encoder}-reference.npy", vectors.astype(np.float16))
