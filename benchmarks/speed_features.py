"""Every feature through its own interface, on a small collection and a large one."""

import os
from contextlib import ExitStack
from functools import partial
from urllib.parse import urlencode

import numpy as np

from harness import compare, serving, show

TIMES = 10
TAUGHT = 48


def _get(path, **fields):
    """A request that is made from a query's text."""

    def send(api, name, text):
        asked = urlencode({key: value.format(text) for key, value in fields.items()})
        assert api.http.request("GET", f"{api.url}{path}?{asked}").status < 400

    return send


def _proxy(api, name, text):
    api.ask("POST", f"/{name}/_search", json={"query": {"psm": {"text": text}}, "_source": ["title"]})


def _hybrid(api, name, text):
    clause = {"psm": {"text": text, "hybrid": {"match": {"title": text}}}}
    api.ask("POST", f"/{name}/_search", json={"query": clause, "_source": ["title"]})


def _teach(api, name, word):
    taught = api.ask("POST", "/api/teach", json={"word": word, "ids": list(map(str, range(TAUGHT)))})
    api.ask("POST", "/api/teach", json=taught["undo"])


def _requests(queries):
    words, sentences, ids = queries.words, queries.sentences, queries.ids
    return {
        "The first page, with facets": (_get(""), words),
        "... for a word": (_get("", q="{}"), words),
        "... for a sentence": (_get("", q="{}"), sentences),
        "... for an example": (_get("", like="{}"), ids),
        "Scrolling on, for an example": (_get("", like="{}", offset="48", fragment="true"), ids),
        "An image's page": (_get("image", id="{}"), ids),
        "Completion": (_get("api/words", prefix="{:.2}", values="true"), words),
        "*Words*": (_get("words"), words),
        "*Concepts*": (_get("concepts"), words),
        "*Teach*, a round": (_get("review", word="{}"), words),
        "*Backlog*": (_get("backlog"), words),
        f"Teaching {TAUGHT} pictures, and undoing it": (_teach, words),
        "`/NAME/_search`, a word": (_proxy, words),
        "... as a hybrid": (_hybrid, words),
    }


def features(small, large, queries, scratch):
    """The first half of each feature's queries warms it up."""
    sides = f"at {large.size:,} against {small.size:,} on {large.engine.dialect.name}"
    print(f"| Medians {sides} | | |")
    with ExitStack() as stack:
        served = [(stack.enter_context(serving(each.name, each.url)), each.name) for each in (large, small)]
        for what, (send, texts) in _requests(queries).items():
            times = compare(texts[: 2 * TIMES], *(partial(send, *each) for each in served))
            more, fewer = np.median(times[:, -TIMES:], axis=1)
            show(what, f"{more / fewer:.1f}x", f"{more:.0f} ms against {fewer:.0f}")
        more, fewer = (api.retrain() for api, _ in served)
        show("*Retrain*", f"{more / fewer:.1f}x", f"{more:.0f} s against {fewer:.0f}")

    for what, command in {
        "`psm-es status`": ("status",),
        "`psm-es search` of a word": ("search", queries.words[0]),
        "... of a sentence": ("search", queries.sentences[0]),
        "`psm-es export`": ("export", "--format", "jsonl", "--output", scratch / f"export-{os.getpid()}"),
    }.items():
        more, fewer = (each.run(*command) for each in (large, small))
        beside = f"{more.seconds:.1f} s against {fewer.seconds:.1f}; {more.megabytes:.0f} MB"
        show(what, f"{more.seconds / fewer.seconds:.1f}x", beside)
