"""Reading, encoding and writing at the same time."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from pictures import png
from psm_es.encoders import SPACES
from psm_es.encoders.gathering import Gathering
from psm_es.one_core import one_core
from psm_es.store.pointer import Pointer
from psm_indexer.features import extraction
from psm_indexer.features.cache import open_cache

pytestmark = pytest.mark.quick


def test_calls_that_arrive_while_the_device_is_busy_run_as_one_batch():
    sizes, busy = [], threading.Event()

    def run(inputs):
        sizes.append(len(inputs["x"]))
        busy.set()
        while len(sizes) == 1 and len(gathering._waiting) < 7:
            threading.Event().wait(0.01)
        if (inputs["x"] < 0).any():
            raise MemoryError
        return 2 * inputs["x"]

    gathering = Gathering(run)
    with ThreadPoolExecutor(8) as pool:
        first = pool.submit(gathering, {"x": np.array([[0.0]])})
        busy.wait()
        others = list(pool.map(lambda n: gathering({"x": np.array([[n]])}), range(1, 8)))
    assert (np.ravel([first.result(), *others]).tolist(), sizes) == (list(range(0, 16, 2)), [1, 7])
    with pytest.raises(MemoryError):
        gathering({"x": np.array([[-1.0]])})


def test_the_next_batch_is_encoded_while_the_caller_has_this_one_and_no_file_twice(tmp_path, home, monkeypatch):
    contents = [
        png("red", "dots", 0),
        b"broken",
        png("blue", "dots", 1),
        png("red", "dots", 0),
        b"broken",
        png("red", "dots", 2),
    ]
    files = [str(tmp_path / str(number)) for number in range(len(contents))]
    for number, data in enumerate(contents):
        (tmp_path / str(number)).write_bytes(data)
    analysed, analyse, has_next = [], extraction.analyse, threading.Event()

    def noted(space, data, hash):
        analysed.append(data)
        if data == contents[2]:
            has_next.set()
        # The first batch cannot end before the second has begun.
        assert len(analysed) > 1 or has_next.wait(20)
        return analyse(space, data, hash)

    monkeypatch.setattr(extraction, "analyse", noted)
    monkeypatch.setattr(extraction, "threads_for", lambda _: ThreadPoolExecutor(2))
    monkeypatch.setattr(extraction, "effective_n_jobs", lambda _: 1)
    monkeypatch.setattr(extraction, "IMAGES_PER_WORKER", 2)
    space = SPACES["classic"]
    pointer = Pointer(
        "uid", False, "en", {"root": str(tmp_path), "hosts": []}, "", space.fingerprint, space.fingerprint
    )
    with open_cache(home) as cache:
        batches = list(extraction.extract_each(files, lambda file: [file], space, lambda: pointer, None, cache))
    assert [batch for batch, _ in batches] == [files[:2], files[2:4], files[4:]]
    outcomes = [seen[file] for batch, seen in batches for file in batch]
    assert sorted(analysed) == sorted(set(contents))
    assert [bool(each.images) for each in outcomes] == [True, False, True, True, False, True]
    assert (outcomes[0].images[0].codes, outcomes[1].reason) == (outcomes[3].images[0].codes, outcomes[4].reason)


def test_the_limit_on_threads_lasts_until_its_last_user_leaves():
    def threads():
        return min(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")

    with threadpool_limits(2):
        first, second = one_core(), one_core()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == 1
        second.__exit__(None, None, None)
        assert threads() == 2
