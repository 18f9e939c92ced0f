"""Builds `Guard.java`, the plugin that closes the local engine to all but its owner."""

import base64
import hashlib
import subprocess
import tempfile
import zipfile
from importlib.resources import files
from pathlib import Path

from psm_es.engine import program
from psm_es.errors import PsmError

USER = "psm-es"
SETTINGS = {"transport.type": "closed", "transport.port": 9300}
"""Only the plugin has this transport, so the engine cannot start without it. The port is a name, and is not opened."""
_DESCRIPTOR = f"""name=psm-es-guard
description=Admits only the owner
version=1
classname=psm_es.Guard
java.version=21
opensearch.version={program.VERSION}
"""


def java_option(secret: str) -> str:
    """Tells the plugin what to accept. Other users can read a command line, so it has only a digest."""
    header = b"Basic " + base64.b64encode(f"{USER}:{secret}".encode())
    return f"-Dpsm_es.digest={hashlib.sha256(header).hexdigest()}"


def guarded_home(*others: Path) -> Path:
    """An OpenSearch home with this plugin and others. It is compiled on first use, by the engine's own Java."""
    source = files(__package__).joinpath("Guard.java").read_bytes()
    names = ["guarded", hashlib.sha256(source).hexdigest()[:12], *(other.name for other in others)]
    home = program.install() / "-".join(names)
    with program.installing():
        if not home.exists():
            with tempfile.TemporaryDirectory(dir=home.parent, prefix=".partial-") as scratch:
                program.make_home(Path(scratch, "home"), _build(source, Path(scratch)), *others)
                Path(scratch, "home").replace(home)
    return home


def _build(source: bytes, scratch: Path) -> Path:
    (scratch / "Guard.java").write_bytes(source)
    command = [str(program.java("javac")), "-proc:none", "-cp", program.class_path("lib"), "-d", ".", "Guard.java"]
    if (compiled := subprocess.run(command, cwd=scratch, capture_output=True, text=True)).returncode:
        raise PsmError(f"Could not build the local engine's guard: {' '.join(compiled.stderr.split())[:300]}")
    (plugin := scratch / "psm-es-guard").mkdir()
    (plugin / "plugin-descriptor.properties").write_text(_DESCRIPTOR, "utf-8")
    with zipfile.ZipFile(plugin / "guard.jar", "w") as jar:
        for path in scratch.glob("psm_es/*.class"):
            jar.write(path, path.relative_to(scratch))
    return plugin
