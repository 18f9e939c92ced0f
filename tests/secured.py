"""OpenSearch 2.19 with its security plugin, and a user for each documented role."""

import asyncio
import json
import os
import subprocess
import zipfile

import rattler
import trustme
from cryptography.hazmat.primitives import serialization

from engines import HEAP, QUICK_START, Node, documented_roles, require
from psm_es.engine import program

VERSION = "2.19.1"
PLUGIN = "PSM_ES_TEST_SECURITY_PLUGIN"
PASSWORD_HASH = "$2a$04$OlnXeJabXTo/j6ZGvvonBu5HrQfR1CMMRENQJs5liBG89bcU00./C"
"""Of `engines.PASSWORD`, by bcrypt."""


def install():
    """The distribution's home with the plugin in it, and a Java that is old enough for it."""
    prefix = program.prefix().with_name(f"opensearch-{VERSION}-secured")
    home = prefix / "libexec/opensearch"

    async def download():
        specs = [f"opensearch=={VERSION}", "openjdk=21"]
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, target_prefix=prefix, cache_dir=prefix.parent / "packages", show_progress=False)

    with program.installing():
        if not (prefix / "installed").exists():
            asyncio.run(download())
            with zipfile.ZipFile(os.environ[PLUGIN]) as plugin:
                plugin.extractall(home / "plugins/opensearch-security")
            (prefix / "installed").touch()
    return home, prefix / "lib/jvm/bin/java"


def security_files():
    roles = documented_roles("opensearch")
    login = {"http_authenticator": {"type": "basic", "challenge": True}, "authentication_backend": {"type": "intern"}}
    return {
        "config": {"config": {"dynamic": {"authc": {"basic": {"http_enabled": True, "order": 0, **login}}}}},
        "internal_users": {user: {"hash": PASSWORD_HASH} for user in ["elastic", *roles]},
        "roles": {f"psm-{role}": body for role, body in roles.items()},
        "roles_mapping": {"all_access": {"users": ["elastic"]}} | {f"psm-{role}": {"users": [role]} for role in roles},
        **{name: {} for name in ("action_groups", "tenants", "nodes_dn")},
        **{name: {"config": {"enabled": False}} for name in ("whitelist", "allowlist")},
    }


class SecuredOpenSearch(Node):
    def __init__(self):
        require(os.environ.get(PLUGIN), f"{PLUGIN}, the zip of OpenSearch's security plugin {VERSION}")
        super().__init__("opensearch", secure=True)

    def start(self):
        home, java = install()
        config = self.folder / "config"
        (config / "opensearch-security").mkdir(parents=True)
        for name, content in security_files().items():
            meta = {"_meta": {"type": name.replace("_", ""), "config_version": 2}}
            (config / f"opensearch-security/{name}.yml").write_text(json.dumps(meta | content))
        authority = trustme.CA(key_type=trustme.KeyType.RSA)
        certificate = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
        for path in (self.ca_file, config / "ca.pem"):
            authority.cert_pem.write_to_path(path)
        certificate.cert_chain_pems[0].write_to_path(config / "cert.pem")
        key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        (config / "key.pem").write_bytes(key.private_bytes(*form))
        tls = {"pemcert_filepath": "cert.pem", "pemkey_filepath": "key.pem", "pemtrustedcas_filepath": "ca.pem"}
        settings = {
            "path": {"data": str(self.folder / "data"), "logs": str(self.folder / "logs")},
            "network.host": "127.0.0.1",
            "transport.port": 0,
            "cluster.routing.allocation.disk.threshold_enabled": False,
            "plugins.security.ssl": {"transport": tls, "http": tls | {"enabled": True}},
            "plugins.security.allow_default_init_securityindex": True,
        }
        (config / "opensearch.yml").write_text(json.dumps(settings | self.settings))
        (config / "log4j2.properties").write_text(program.LOGGING)
        user = program.unprivileged()
        for path in [self.folder, *self.folder.rglob("*")] if user else ():
            os.chown(path, user["user"], user["group"])
        properties = {"java.security.manager": "allow", "java.io.tmpdir": self.folder, "log4j2.disable.jmx": "true"}
        properties |= {"opensearch.path.home": home, "opensearch.path.conf": config}
        properties |= {"opensearch.distribution.type": "tar", "java.locale.providers": "SPI,CLDR"}
        command = [java, f"-Xmx{HEAP}", QUICK_START, *(f"-D{name}={value}" for name, value in properties.items())]
        command += ["-cp", home / "lib/*", "org.opensearch.bootstrap.OpenSearch"]
        with (self.folder / "engine.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(command, cwd=self.folder, env={}, **streams, **user)
        return self

    def stop(self):
        """Asked to end, this version can take minutes, and nothing in it is needed again."""
        self.process.kill()
        self.process.wait()
