"""Runs the app on Waitress."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from waitress.server import create_server

from psm_es.engine.local import free_port
from psm_es.errors import PsmError
from psm_es.images.decoding import allow_large_images
from psm_es.store.collection import Collection
from psm_web import capacity, uploads
from psm_web.app import create_app
from psm_web.mounting import mounted
from psm_web.neighbours import marking_strangers
from psm_web.security import Policy
from psm_web.upkeep import start_upkeep

DEFAULT_PORT = 8000


def run_server(
    collections: Sequence[Collection],
    home: Path,
    policy: Policy,
    port: int | None,
    announce: Callable[[str], None],
    prefix: str = "",
    watch: bool = False,
) -> None:
    """Without a port: 8000, or any free one if that is taken."""
    allow_large_images()
    lanes = capacity.Lanes()
    apps = {collection.name: create_app(collection, home, policy, lanes) for collection in collections}
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    host, port = (
        "127.0.0.1" if policy.bind == "localhost" else policy.bind,
        free_port(DEFAULT_PORT) if port is None else port,
    )
    served = mounted(apps) if policy.token else marking_strangers(mounted(apps))
    try:
        # A little over the app's own limit, so that a near miss gets the app's explanation.
        limits: dict[str, Any] = {
            "url_prefix": prefix,
            "connection_limit": 900,
            "asyncore_use_poll": True,
            "max_request_body_size": 2 * uploads.MAX_BYTES,
            # Nothing trusts these headers. The policy must see them, to know that a request was forwarded.
            "clear_untrusted_proxy_headers": False,
        }
        server = create_server(served, host=host, port=port, threads=capacity.THREADS, ident="psm-es", **limits)
    except (OSError, ValueError) as error:
        raise PsmError(f"Cannot listen on {host}:{port}: {error}. Choose another --port or --host.") from error
    for app in apps.values():
        start_upkeep(app.extensions["psm_es"], watch)
    announce(f"http://{f'[{host}]' if ':' in host else host}:{getattr(server, 'effective_port', port)}{prefix}/")
    server.run()
