"""`psm-es`: assembles each package's commands, importing one only when it is run."""

import errno
import gc
import logging
import os
import signal
import sqlite3
import sys
import threading
import warnings
from importlib import import_module

import click

from psm_es.commands.shared import plain
from psm_es.errors import PsmError

LAST_SECONDS = 3
COMMANDS = {
    "demo": "psm_web.commands:demo",
    "index": "psm_indexer.commands.ingest:index",
    "attach": "psm_indexer.commands.ingest:attach",
    "detach": "psm_indexer.commands.ingest:detach",
    "train": "psm_indexer.commands.models:train",
    "reindex": "psm_indexer.commands.models:reindex",
    "rollback": "psm_indexer.commands.models:rollback",
    "list": "psm_indexer.commands.collections:list_all",
    "backup": "psm_indexer.commands.collections:backup",
    "restore": "psm_indexer.commands.collections:restore",
    "drop": "psm_indexer.commands.collections:drop",
    "search": "psm_es.commands.searching:search",
    "annotate": "psm_es.commands.searching:annotate",
    "show": "psm_es.commands.searching:show",
    "concepts": "psm_es.commands.searching:concepts",
    "status": "psm_indexer.commands.reports:status",
    "report": "psm_indexer.commands.reports:report",
    "evaluate": "psm_indexer.commands.reports:evaluate",
    "export": "psm_indexer.commands.reports:export",
    "crawl": "psm_indexer.commands.crawl:crawl",
    "fit-tagger": "psm_indexer.commands.tagger:fit_tagger",
    "serve": "psm_web.commands:serve",
    "engine": "psm_es.commands.engine:engine",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _, name = COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(module), name)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (PsmError, sqlite3.OperationalError) as error:
            raise click.ClickException("\n".join(map(plain, str(error).splitlines()))) from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            remedy = (
                " Free some space, and run the command again." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
            )
            raise click.ClickException(
                plain(f"{error.strerror or error}{f': {error.filename}' * bool(error.filename)}.{remedy}")
            ) from None
        except KeyboardInterrupt:
            click.echo("\nStopped. Run the command again to go on from here.", err=True)
            ctx.exit(130)


@click.group(cls=Commands, context_settings={"help_option_names": ["--help"], "max_content_width": 110})
@click.version_option(package_name="psm-es")
def cli() -> None:
    """Multimodal image ranking for Elasticsearch and OpenSearch."""


def _terminate(*_: object) -> None:
    """As Ctrl-C does, so that a run gives its lease back. A container's first process would ignore the signal."""
    deadline = threading.Timer(LAST_SECONDS, os._exit, [128 + signal.SIGTERM])
    deadline.daemon = True
    deadline.start()
    raise KeyboardInterrupt


def main() -> None:
    signal.signal(signal.SIGTERM, _terminate)
    # Idle BLAS threads spin, and take the cores from the encoder and from an engine on the same machine.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # At its default, the collector takes a tenth of the time in which documents are read.
    gc.set_threshold(10_000)
    # The clients log each failed request with its address. Our own errors say what matters.
    for name in ("opensearch", "elastic_transport", "elasticsearch", "urllib3"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="PIL")
    notices = logging.getLogger("psm_es")
    notices.addHandler(logging.StreamHandler(sys.stderr))
    notices.setLevel(logging.INFO)
    notices.propagate = False
    cli()
