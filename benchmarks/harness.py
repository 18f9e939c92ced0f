"""What the benchmarks share: the command line, a served collection, and scoring."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import urllib3

from psm_es.engine.client import path_of
from psm_es.engine.connect import connect
from psm_es.store.collection import Collection

COMMAND = [sys.executable, "-m", "psm_es"]


class Cost(NamedTuple):
    result: dict
    seconds: float
    megabytes: float
    """The peak of its largest process."""
    busiest: float
    """The processor's seconds in its busiest process."""


def measured(*arguments):
    """Runs a command. Its memory is sampled, because a child's own peak starts at its parent's size."""
    began, peak, busy, family, polls = time.perf_counter(), 0, {}, [], count()
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen([*COMMAND, *map(str, arguments), "--json"], stdout=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                if next(polls) % 10 == 0:
                    family = [process, *(child for child in process.children() if child.name() != "java")]
                peak = max(peak, *(each.memory_info().rss for each in family))
                busy |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            time.sleep(0.02)
        if process.returncode:
            sys.exit(f"psm-es {arguments[0]} failed")
        output.seek(0)
        return Cost(json.load(output), time.perf_counter() - began, peak / 2**20, max(busy.values(), default=0))


def psm(*arguments):
    return measured(*arguments).result


def compare(items, *methods):
    """(methods, items) milliseconds. The methods take turns of ten items, so that both meet the same noise."""
    items, times = list(items), [[] for _ in methods]
    for start in range(0, len(items), 10):
        for method, taken in zip(methods, times, strict=True):
            for item in items[start : start + 10]:
                began = time.perf_counter()
                method(item)
                taken.append(1000 * (time.perf_counter() - began))
    return np.array(times)


def rows_of(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path


class Api:
    def __init__(self, url, pid):
        self.url, self.pid, self.http = url, pid, urllib3.PoolManager(maxsize=200, retries=False, timeout=120)

    def ask(self, method, path, **options):
        reply = self.http.request(method, self.url + path.lstrip("/"), **options)
        if reply.status >= 400:
            raise RuntimeError(f"{path}: {reply.status} {reply.data[:300]}")
        return reply.json()

    def retrain(self):
        """Returns the seconds that it took."""
        began, state = time.perf_counter(), self.ask("POST", "/api/retrain")
        while state["state"] == "running":
            time.sleep(0.2)
            state = self.ask("GET", "/api/retrain")
        assert state["state"] == "done", state
        return time.perf_counter() - began

    def ids(self, query, size, everything=True):
        fields = {"q": query, "size": size, "all": str(everything).lower()}
        return [hit["id"] for hit in self.ask("GET", "/api/search", fields=fields)["hits"]]


@contextmanager
def serving(name, url=None):
    command = [*COMMAND, "serve", "--name", name, "--port", "0", *(("--engine", url) if url else ())]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        yield Api(re.search(r"http://\S+", server.stdout.readline())[0], server.pid)
    finally:
        server.terminate()
        server.wait()


def drop(collection):
    """Deletes a collection that a benchmark made."""
    assert collection.name.startswith("bench-")
    engine = collection.engine
    for index in engine.request("GET", f"/psm-es.{collection.name}.*/_alias"):
        engine.request("DELETE", path_of(index))


@cache
def engine():
    return connect(os.environ.get("PSM_ES_ENGINE"))


@contextmanager
def collection_of(name, rows, *options, index=None, keep=False):
    """With `keep`, it stays afterwards, and one that has stayed is used as it is."""
    collection = Collection(engine(), f"bench-{name}")
    try:
        with tempfile.TemporaryDirectory() as folder:
            if not (keep and (pointer := collection.find_pointer()) and pointer.generation):
                drop(collection)
                manifest = write_rows(Path(folder, "manifest.jsonl"), rows)
                index(collection, manifest) if index else psm("index", manifest, "--name", collection.name, *options)
            yield collection
    finally:
        if not keep:
            drop(collection)


@contextmanager
def indexed(rows, *options, index=None):
    with collection_of("quality", rows, *options, index=index) as collection, serving(collection.name) as api:
        yield api, collection


def without_words(row):
    return {name: value for name, value in row.items() if name not in ("tags", "title", "captions")}


def average_precision(ranked, relevant):
    """An image that is not returned counts as not found."""
    places = np.flatnonzero([id in relevant for id in ranked]) + 1
    return float((np.arange(1, len(places) + 1) / places).sum() / len(relevant))


def show(what, value, beside=""):
    print(f"| {what} | {value if isinstance(value, str) else f'{value:.3f}'} | {beside} |", flush=True)
