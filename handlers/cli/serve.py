import logging
from typing import Any

import click


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(1, 65535), help="[default: PORT, or 3000]")
@click.option("--no-worker", is_flag=True, help="Only take webhooks and serve the dashboard.")
def command(host: str, port: int | None, no_worker: bool) -> None:
    """Run the webhook server and the dashboard, with a worker."""
    from handlers.server_settings import load_settings
    from handlers.settings import environment

    settings = load_settings(environment())

    from handlers.startup import prepare
    from handlers.web.server import listen, serve
    from handlers.worker.supervision import WorkerChild

    def create_app() -> Any:
        from handlers.app import create_app

        return create_app(settings)

    prepare(settings)
    listener = listen(host, port or settings.port)
    logging.getLogger(__name__).info("listening on %s:%d", host, port or settings.port)
    serve(create_app, listener, None if no_worker else WorkerChild())
