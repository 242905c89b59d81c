"""`hingeon serve`, `hingeon api` and `hingeon worker`."""

import signal
import socket
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hingeon.service.cli.setup import configured

if TYPE_CHECKING:
    from hingeon.worker.settings import Settings

_host = click.option("--host", default="127.0.0.1", help="Any but loopback needs HINGEON_API_KEYS.")
_port = click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 picks one.")
_data_dir = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Holds whatever no HINGEON_*_URL puts elsewhere.  [default: .hingeon]",
)
_workers = click.option(
    "--workers",
    type=click.IntRange(1),
    help="How many steps run at once, on one core each.  [default: the usable cores]",
)


@click.command()
@_host
@_port
@_data_dir
@_workers
def serve(host: str, port: int, data_dir: Path | None, workers: int | None) -> None:
    """Run the API and a worker together, with no other server."""
    with configured(data_dir=data_dir, workers=workers) as settings:
        from hingeon.service.embedded import supervised_worker

        with _listen(settings, host, port) as listener, supervised_worker(settings):
            _run_api(settings, listener, embedded=True)


@click.command()
@_host
@_port
@_data_dir
def api(host: str, port: int, data_dir: Path | None) -> None:
    """Run the API alone, for a deployment."""
    with configured(data_dir=data_dir) as settings, _listen(settings, host, port) as listener:
        _run_api(settings, listener, embedded=False)


@click.command()
@_data_dir
@_workers
@click.option("--embedded", is_flag=True, hidden=True)
def worker(data_dir: Path | None, workers: int | None, embedded: bool) -> None:
    """Run a worker alone, for a deployment. SIGTERM drains it."""
    from hingeon.worker.runners.forkserver import ForkServer

    _exit_on_sigterm()
    # The fork server loads its libraries while this process loads its own.
    with (
        closing(ForkServer()) as server,
        configured(data_dir=data_dir, workers=workers) as settings,
    ):
        from hingeon.service.embedded import die_with_parent

        if embedded:
            die_with_parent()

        from hingeon.worker.main import run_worker

        run_worker(settings, server)


def _exit_on_sigterm() -> None:
    """Until the server or Celery takes the signal over. A container's first process must ask."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


def _listen(settings: "Settings", host: str, port: int) -> socket.socket:
    """Bind before the slow imports, so that a fault shows at once and early callers only wait."""
    from hingeon.service.access import is_loopback

    _exit_on_sigterm()
    if not settings.api_keys and not is_loopback(host):
        raise click.ClickException(
            f"Without API keys, anyone who reaches {host!r} could use this service. "
            "Set HINGEON_API_KEYS=owner:key, or leave --host at 127.0.0.1."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise click.ClickException(f"{error.strerror}. Try another --port or --host.") from None


def _run_api(settings: "Settings", listener: socket.socket, *, embedded: bool) -> None:
    from hingeon.worker.store import roster
    from hingeon.worker.store.database import Database

    with closing(Database(settings)) as db:
        db.migrate()
        if embedded:
            with db.write() as tx:
                roster.clear(tx)  # Else the worker of a killed run would pass for ready.

        from hingeon.service.server import run_api

        run_api(settings, db, listener)
