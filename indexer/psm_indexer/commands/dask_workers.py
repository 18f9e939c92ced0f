"""Running encoding, and joblib's work, on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from psm_es.errors import PsmError

CONNECT_SECONDS = 20


@contextmanager
def workers(scheduler: str | None) -> Iterator[None]:
    """Without an address, the work stays on this machine's cores."""
    if not scheduler:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise PsmError("--scheduler needs the dask extra. In the checkout: pip install '.[dask]'") from error
    from joblib import parallel_config

    from psm_indexer.features.analysis import cluster

    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise PsmError(f"No Dask scheduler answers at {scheduler}.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError as error:
            raise PsmError(f"The Dask scheduler at {scheduler} has no workers.") from error
        before = cluster.set(client.get_executor(pure=False))  # type: ignore[no-untyped-call]
        try:
            with parallel_config(backend="dask"):
                yield
        finally:
            cluster.reset(before)
