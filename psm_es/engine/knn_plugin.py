"""Fetches OpenSearch's k-NN plugin for the local engine, with the engine's own installer."""

import hashlib
import logging
import ssl
import subprocess
import tempfile
import warnings
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies

from psm_es.engine import program

NAME = "opensearch-knn"
COORDINATES = f"org.opensearch.plugin:{NAME}:{program.VERSION}.0"
SHA256 = "1116623cdc7783beabe394fde6c1fb6212dee0b7f9b3455ba8fac55ad688f598"
"""Of its jars, in the order of their names."""
DOWNLOAD_SECONDS = 60

log = logging.getLogger(__name__)


def fetch() -> Path | None:
    """The plugin's folder, or None if it cannot be had now. The next start tries again."""
    folder = program.install() / NAME
    with program.installing():
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
                if problem := _install(Path(scratch)):
                    log.warning("The k-NN plugin %s, so sentences and pictures are searched by a scan.", problem)
                    return None
                Path(scratch, "plugins", NAME).replace(folder)
    return folder


def _install(home: Path) -> str:
    """What went wrong, if anything."""
    program.make_home(home)
    (home / "config").mkdir()
    places = {"path.home": home, "path.conf": home / "config", "distribution.type": "tar"}
    options = {f"opensearch.{name}": value for name, value in places.items()} | _network(home)
    command = [
        str(program.java()),
        *(f"-D{name}={value}" for name, value in options.items()),
        *("-cp", program.class_path("lib", "lib/tools/plugin-cli"), "org.opensearch.tools.cli.plugin.PluginCli"),
        *("install", "--batch", COORDINATES),
    ]
    try:
        subprocess.run(command, env=program.environment(), capture_output=True, timeout=DOWNLOAD_SECONDS, check=True)
    except subprocess.SubprocessError:
        return "could not be downloaded"
    jars = b"".join(path.read_bytes() for path in sorted((home / "plugins" / NAME).glob("*.jar")))
    return "" if hashlib.sha256(jars).hexdigest() == SHA256 else "is not the published one"


def _network(scratch: Path) -> dict[str, object]:
    """Java's properties for this machine's authorities and proxy, of which it knows neither."""
    from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12
    from cryptography.x509 import load_der_x509_certificate

    options: dict[str, object] = {}
    with warnings.catch_warnings(action="ignore"):  # Some old authorities break today's rules.
        trusted = [load_der_x509_certificate(each) for each in ssl.create_default_context().get_ca_certs(True)]
    if trusted:
        named = [pkcs12.PKCS12Certificate(each, b"%d" % number) for number, each in enumerate(trusted)]
        (store := scratch / "authorities.p12").write_bytes(pkcs12.serialize_java_truststore(named, NoEncryption()))
        options |= {"javax.net.ssl.trustStore": store, "javax.net.ssl.trustStorePassword": ""}
    if (proxy := urlsplit(getproxies().get("https", ""))).hostname:
        options |= {"https.proxyHost": proxy.hostname, "https.proxyPort": proxy.port or 80}
    return options
