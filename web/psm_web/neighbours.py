"""Telling the owner's own connections from those of the machine's other users, so that no password is needed."""

import ipaddress
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import psutil

IS_STRANGER = "psm_es.is_stranger"
"""The key in a request's environment."""
SOCKET_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))

Address = tuple[str, int]


def marking_strangers(app: WSGIApplication) -> WSGIApplication:
    """For Waitress. Each connection is looked up once."""
    known: WeakKeyDictionary[object, bool] = WeakKeyDictionary()

    def marked(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        channel = environ["waitress.client_disconnected"].__self__
        if channel not in known:
            known[channel] = is_ours(channel.addr[:2], int(environ["SERVER_PORT"]))
        return app(environ | {IS_STRANGER: not known[channel]}, start)

    return marked


def is_ours(client: Address, server_port: int) -> bool:
    """Whether the other end of a loopback connection is held by this user, or by root, who can read all anyway."""
    client = _plain(client[0]), client[1]
    if SOCKET_TABLES[0].exists():
        return _holder(client, server_port) in (os.getuid(), 0)
    # Elsewhere a user can only list the sockets of their own processes.
    user = psutil.Process().username()
    for process in (each for each in psutil.process_iter(["username"]) if each.info["username"] == user):
        with suppress(psutil.Error):
            ends = ((each.laddr, each.raddr) for each in process.net_connections("tcp") if each.laddr and each.raddr)
            if any((_plain(own[0]), own[1]) == client and other[1] == server_port for own, other in ends):
                return True
    return False


def _holder(client: Address, server_port: int) -> int | None:
    """The user whose socket it is, by Linux's tables. One that was closed has no inode, and is listed as root's."""
    for table in filter(Path.exists, SOCKET_TABLES):
        for line in table.read_text("ascii").splitlines()[1:]:
            _, own, other, _, _, _, _, user, _, inode, *_ = line.split()
            is_between = own.endswith(f":{client[1]:04X}") and other.endswith(f":{server_port:04X}")
            if is_between and inode != "0" and _from_words(own.partition(":")[0]) == client[0]:
                return int(user)
    return None


def _from_words(text: str) -> str:
    """The tables write an address as 32-bit words in the machine's own byte order."""
    return _plain(b"".join(int(text[n : n + 8], 16).to_bytes(4, sys.byteorder) for n in range(0, len(text), 8)))


def _plain(host: str | bytes) -> str:
    address = ipaddress.ip_address(host)
    return str(getattr(address, "ipv4_mapped", None) or address)
