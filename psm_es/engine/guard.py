"""Builds `Guard.java`, the plugin that closes the local engine to all but its owner."""

import base64
import hashlib
import shutil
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


def guarded_home() -> Path:
    """An OpenSearch home with the plugin. It is compiled on first use, by the Java that came with the engine."""
    source = files(__package__).joinpath("Guard.java").read_bytes()
    home = program.install() / f"guarded-{hashlib.sha256(source).hexdigest()[:12]}"
    with program.installing():
        if not home.exists():
            with tempfile.TemporaryDirectory(dir=home.parent, prefix=".partial-") as scratch:
                _build(source, Path(scratch)).replace(home)
    return home


def _build(source: bytes, scratch: Path) -> Path:
    (scratch / "Guard.java").write_bytes(source)
    libraries = str(program.opensearch() / "lib/*")
    command = [str(program.java("javac")), "-proc:none", "-cp", libraries, "-d", ".", "Guard.java"]
    if (compiled := subprocess.run(command, cwd=scratch, capture_output=True, text=True)).returncode:
        raise PsmError(f"Could not build the local engine's guard: {' '.join(compiled.stderr.split())[:300]}")
    home = scratch / "home"
    plugin = home / "plugins/psm-es-guard"
    for folder in (plugin, home / "bin", home / "lib"):
        folder.mkdir(parents=True)
    (plugin / "plugin-descriptor.properties").write_text(_DESCRIPTOR, "utf-8")
    with zipfile.ZipFile(plugin / "guard.jar", "w") as jar:
        for path in scratch.glob("psm_es/*.class"):
            jar.write(path, path.relative_to(scratch))
    try:
        (home / "modules").symlink_to(program.opensearch() / "modules", target_is_directory=True)
    except OSError:  # Windows gives links only to some users.
        shutil.copytree(program.opensearch() / "modules", home / "modules")
    return home
