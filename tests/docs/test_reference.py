"""The API page is made from `Ranker`'s docstrings. Run this file to write docs/api.md."""

import inspect
import re
from pathlib import Path

from psm_es import Ranker

PAGE = Path(__file__).parents[2] / "docs/api.md"
FOR_THE_WEB_APPLICATION = {"document", "live", "pinned", "consistently"}
START = """# The Python API

```python
from elasticsearch import Elasticsearch
from psm_es import Ranker

ranker = Ranker(Elasticsearch("http://localhost:9200"), "products")
for hit in ranker.search("red shoes not leather", size=3)["hits"]:
    print(hit["id"], hit["score"])
```

{}

Results are plain dictionaries, typed in `psm_es.results`, and the same JSON that [the HTTP API](web.md) sends.
[The plugin](plugin.md) shows `Ranker` beside your own queries.
"""


def methods():
    public = (name for name, value in vars(Ranker).items() if callable(value) and not name.startswith("_"))
    return {name: getattr(Ranker, name) for name in ("__init__", *public) if name not in FOR_THE_WEB_APPLICATION}


def documented(method):
    summary, _, arguments = inspect.getdoc(method).partition("\n\nArgs:\n")
    found = re.findall(r"^    (\w+): (.*(?:\n        .*)*)", arguments, re.MULTILINE)
    return summary, {name: " ".join(text.split()) for name, text in found}


def page():
    sections = [START.format(inspect.getdoc(Ranker))]
    for name, method in methods().items():
        (summary, arguments), parameters = documented(method), inspect.signature(method).parameters
        rows = ["| Parameter | Default | Meaning |", "|---|---|---|"]
        for argument, text in arguments.items():
            default = parameters[argument].default
            shown = "" if default is inspect.Parameter.empty or callable(default) else f"`{default!r}`"
            rows.append(f"| `{argument}` | {shown} | {text} |")
        title = "Ranker" if name == "__init__" else f"Ranker.{name}"
        sections.append(f"## {title}\n\n{summary}\n\n" + "\n".join(rows) + "\n")
    return "\n".join(sections)


def test_every_parameter_is_documented():
    for name, method in methods().items():
        assert list(documented(method)[1]) == list(inspect.signature(method).parameters)[1:], name


def test_the_page_is_current():
    assert PAGE.read_text("utf-8") == page()


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
