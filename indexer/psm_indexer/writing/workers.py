"""Where the slices of a pass run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workers:
    """Asked for by name. Without it, a large pass gets a process for each core, and a small one a few threads."""

    processes: int = 0
    """Of this machine. With 0, the Dask cluster that joblib has been given."""
