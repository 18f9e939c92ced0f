"""The docs' examples."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(language, name, page="plugin.md"):
    text = (ROOT / "docs" / page).read_text("utf-8").replace('"products"', json.dumps(name))
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
