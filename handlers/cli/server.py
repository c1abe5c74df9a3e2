"""`paritybot serve` and `paritybot worker`."""

import logging
from typing import Any

import click


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(1, 65535), help="[default: PORT, or 3000]")
@click.option("--no-worker", is_flag=True, help="Only take webhooks and serve the dashboard.")
def serve(host: str, port: int | None, no_worker: bool) -> None:
    """Run the webhook server and the dashboard, with a worker."""
    from handlers.server_settings import load_settings
    from handlers.settings import environment

    settings = load_settings(environment())

    from handlers.startup import prepare
    from handlers.web import server
    from handlers.worker.supervision import WorkerChild

    def create_app() -> Any:
        from handlers.app import create_app

        return create_app(settings)

    prepare(settings)
    listener = server.listen(host, port or settings.port)
    logging.getLogger(__name__).info("listening on %s:%d", host, port or settings.port)
    server.serve(create_app, listener, None if no_worker else WorkerChild())


@click.command()
@click.option("--parent", type=int, hidden=True, help="The pid of the `serve` to end with.")
def worker(parent: int | None) -> None:
    """Run one more worker."""
    from handlers import logs
    from handlers.server_settings import load_settings
    from handlers.settings import environment
    from handlers.worker.supervision import follow

    settings = load_settings(environment())
    if parent:
        follow(parent, settings.worker_nice)
        logs.configure(settings)
    else:
        from handlers.startup import prepare

        prepare(settings)

    from handlers.app import create_services
    from handlers.worker.process import run_worker

    services = create_services(settings)
    with services.store.db.explained():
        run_worker(services, settings)
