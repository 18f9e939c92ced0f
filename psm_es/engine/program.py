"""Installs OpenSearch and Java from conda-forge, and launches a node."""

import asyncio
import json
import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from psm_es import paths
from psm_es.errors import PsmError

VERSION = "3.5.0"
DOWNLOAD_MB = 360
FULL_MB = 250
"""With less free space than this, the engine stops writing."""
LOGGING = (
    "appender.out.type=Console\nappender.out.name=out\nrootLogger.level=warn\nrootLogger.appenderRef.out.ref=out\n"
)

log = logging.getLogger(__name__)


def is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0


def prefix() -> Path:
    return (paths.ROOT_FOLDER if is_root() else paths.downloads()) / f"opensearch-{VERSION}"


def is_installed() -> bool:
    return (prefix() / "installed").exists()


def opensearch() -> Path:
    return prefix() / "libexec/opensearch"


@contextmanager
def installing() -> Iterator[None]:
    """One process at a time adds files to the prefix, and the user that the engine runs as can read them."""
    mask = os.umask(0o022)
    try:
        prefix().mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix()}.lock"):
            yield
    finally:
        os.umask(mask)


def install() -> Path:
    with installing():
        if not is_installed():
            log.info("Installing OpenSearch %s and Java from conda-forge (%d MB, once).", VERSION, DOWNLOAD_MB)
            asyncio.run(_download())
            (opensearch() / "plugins").mkdir(exist_ok=True)
            (prefix() / "installed").touch()
    return prefix()


async def _download() -> None:
    import rattler

    packages = prefix().parent / "packages"
    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"opensearch=={VERSION}", "openjdk>=21,<26"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, target_prefix=prefix(), cache_dir=packages, show_progress=False)
    except Exception as error:  # Rattler's errors share no base class.
        reason = " ".join(str(error).split())[:300]
        raise PsmError(
            f"Could not install OpenSearch: {reason}. Try again, or name an engine with --engine."
        ) from error


def java(tool: str = "java") -> Path:
    return next(prefix().glob(f"**/lib/jvm/bin/{tool}.exe" if os.name == "nt" else f"lib/jvm/bin/{tool}"))


def class_path(*folders: str) -> str:
    return os.pathsep.join(str(opensearch() / folder / "*") for folder in folders)


def make_home(home: Path, *plugins: Path) -> None:
    """An OpenSearch home with the distribution's modules and these plugins."""
    for name in ("bin", "lib", "plugins"):
        (home / name).mkdir(parents=True)
    for plugin in plugins:
        shutil.copytree(plugin, home / "plugins" / plugin.name)
    try:
        (home / "modules").symlink_to(opensearch() / "modules", target_is_directory=True)
    except OSError:  # Windows gives links only to some users.
        shutil.copytree(opensearch() / "modules", home / "modules")


def unprivileged() -> dict[str, Any]:
    """Arguments for `Popen` that drop root."""
    if not is_root():
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def environment() -> dict[str, str]:
    """Little of ours, which may hold secrets and Java options."""
    variables = {"LC_ALL": "C.UTF-8"}
    if sys.platform == "win32":
        # Java finds the C runtime that was installed with it through PATH.
        folders = [prefix(), prefix() / "Library/bin", os.environ.get("PATH", "")]
        variables |= {name: os.environ[name] for name in ("SYSTEMROOT", "TEMP", "TMP") if name in os.environ}
        variables["PATH"] = os.pathsep.join(map(str, folders))
    return variables


def _detached() -> dict[str, Any]:
    """Arguments for `Popen` that let a process outlive the terminal."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def launch(
    folder: Path,
    settings: Mapping[str, object],
    heap: str = "1g",
    java_options: Sequence[str] = (),
    home: Path | None = None,
) -> "subprocess.Popen[bytes]":
    """Starts a node on loopback that outlives this process, with its data and `engine.log` in `folder`.

    `home` has its modules and plugins, if they are not the distribution's.
    """
    install()
    program = opensearch()
    watermark = "cluster.routing.allocation.disk.watermark."
    defaults = {
        "path.data": str(folder / "data"),
        "path.logs": str(folder / "logs"),
        "network.host": "127.0.0.1",
        "transport.port": 0,
        # Absolute, because a laptop is often past the default of 90%.
        watermark + "low": "1gb",
        watermark + "high": "500mb",
        watermark + "flood_stage": f"{FULL_MB}mb",
    }
    files = {
        "config/opensearch.yml": json.dumps(defaults | dict(settings), indent=1),
        "config/log4j2.properties": LOGGING,
    }
    user = unprivileged()
    folder.mkdir(mode=0o700, exist_ok=True)
    for name in ("config", "tmp"):
        (folder / name).mkdir(exist_ok=True)
    for name, text in files.items():
        with paths.replacing(folder / name) as scratch:
            scratch.write_text(text, "utf-8")
    for name in (".", "config", "tmp", *files) if user else ():
        os.chown(folder / name, user["user"], user["group"], follow_symlinks=False)
    # Made anew, so that no link is followed. Windows cannot rename a file that is open.
    (folder / "engine.log").unlink(missing_ok=True)
    output = (folder / "engine.log").open("xb")

    command = [
        java(),
        f"-Xms{heap}",
        f"-Xmx{heap}",
        *java_options,
        "-XX:+UseG1GC",
        "-XX:+ExitOnOutOfMemoryError",
        "--add-modules=jdk.incubator.vector",
        "--enable-native-access=ALL-UNNAMED",
        f"-javaagent:{program / 'agent/opensearch-agent.jar'}",
        "-Djava.awt.headless=true",
        "-Dlog4j2.disable.jmx=true",
        f"-Djava.io.tmpdir={folder / 'tmp'}",
        f"-Dopensearch.path.home={home or program}",
        f"-Dopensearch.path.conf={folder / 'config'}",
        "-Dopensearch.distribution.type=tar",
        *("-cp", class_path("lib"), "org.opensearch.bootstrap.OpenSearch"),
    ]
    with output:
        return subprocess.Popen(
            [str(part) for part in command],
            cwd=folder,
            env=environment(),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            **_detached(),
            **user,
        )
