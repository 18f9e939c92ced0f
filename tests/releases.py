"""Collections as earlier releases stored them."""

import json
import lzma
from functools import cache
from pathlib import Path

CACHE = "cache/images-1.sqlite"


@cache
def dump(format):
    return json.loads(lzma.decompress((Path(__file__).parent / f"fixtures/format-{format}.json.xz").read_bytes()))
