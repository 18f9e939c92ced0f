"""What people compare psm-es with: SigLIP in transformers, in float32, and the engine's own kNN search.

Run by itself, it writes the reference embeddings that the tests hold the ONNX graphs to.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoProcessor, SiglipModel

from psm_es.encoders.siglip.checkpoints import CHECKPOINTS
from psm_es.engine import bulk
from psm_es.vectors import unit

BATCH = 8
HITS = 50


class Peer:
    def __init__(self, encoder):
        repository = CHECKPOINTS[encoder].repository
        self.model = SiglipModel.from_pretrained(repository).eval()
        self.processor = AutoProcessor.from_pretrained(repository)

    @torch.inference_mode()
    def pictures(self, pictures):
        pixels = self.processor(images=pictures, return_tensors="pt")["pixel_values"]
        return unit(self.model.vision_model(pixel_values=pixels).pooler_output.numpy())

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
    sys.path.append(str(tests))
    from test_encoders import TEXTS, reference_pictures

    for encoder in CHECKPOINTS:
        peer = Peer(encoder)
        vectors = np.concatenate([peer.pictures(reference_pictures()), peer.texts(TEXTS)])
        np.save(tests / f"fixtures/{encoder}-reference.npy", vectors.astype(np.float16))
