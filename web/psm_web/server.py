"""Runs the app on Waitress."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from waitress.server import create_server

from psm_es.encoders import load_text_encoder
from psm_es.errors import PsmError
from psm_es.images.decoding import allow_large_images
from psm_es.store.collection import Collection
from psm_indexer.state.lease import is_active
from psm_indexer.writing.thumbnails import prune_thumbnails
from psm_web import capacity, uploads
from psm_web.app import create_app
from psm_web.security import Policy
from psm_web.service import Service

DEFAULT_PORT = 8000
SWEEP_SECONDS = 600


def run_server(
    collection: Collection, home: Path, policy: Policy, port: int | None, announce: Callable[[str], None]
) -> None:
    """Without a port: 8000, or any free one if that is taken."""
    from psm_es.engine.local import free_port

    allow_large_images()
    app = create_app(collection, home, policy)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    host, port = (
        "127.0.0.1" if policy.bind == "localhost" else policy.bind,
        free_port(DEFAULT_PORT) if port is None else port,
    )
    try:
        # A little over the app's own limit, so that a near miss gets the app's explanation.
        limits: dict[str, Any] = {
            "connection_limit": 900,
            "asyncore_use_poll": True,
            "max_request_body_size": 2 * uploads.MAX_BYTES,
            # Nothing trusts these headers. The policy must see them, to know that a request was forwarded.
            "clear_untrusted_proxy_headers": False,
        }
        server = create_server(app, host=host, port=port, threads=capacity.THREADS, ident="psm-es", **limits)
    except (OSError, ValueError) as error:
        raise PsmError(f"Cannot listen on {host}:{port}: {error}. Choose another --port or --host.") from error
    threading.Thread(target=_keep_house, args=[app.extensions["psm_es"]], daemon=True).start()
    announce(f"http://{f'[{host}]' if ':' in host else host}:{getattr(server, 'effective_port', port)}/")
    server.run()


def _keep_house(service: Service) -> None:
    """Loads the text tower before the first sentence asks for it, then deletes what is no longer needed."""
    with suppress(PsmError, OSError):
        if (space := service.ranker.live().pointer.space).reads_text:
            load_text_encoder(space).texts([""], alone=True)
    collection, pruned_at = service.collection, None
    while True:
        service.uploads.expire()
        # The run that deleted a picture may have had another home, on another machine.
        with suppress(PsmError):
            stored, pointer = collection.stored("pointer"), collection.pointer()
            if stored and stored["_seq_no"] != pruned_at and pointer.edition and not is_active(pointer.lease):
                prune_thumbnails(collection.engine, pointer, service.home)
                pruned_at = stored["_seq_no"]
        time.sleep(SWEEP_SECONDS)
