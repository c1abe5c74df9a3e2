import os
import subprocess
import sys
from typing import Any

import click


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(1, 65535), help="[default: PORT, or 3000]")
@click.option("--no-worker", is_flag=True, help="Only take webhooks and serve the dashboard.")
def command(host: str, port: int | None, no_worker: bool) -> None:
    """Run the webhook server and the dashboard, with a worker."""
    from bot.store.database import Database
    from handlers.queue import migrate
    from handlers.server import WebServer
    from handlers.settings import environment, load_settings

    settings = load_settings(environment())
    db = Database(settings.database_url)
    migrate(db)
    db.engine.dispose()

    def create_app() -> Any:
        from handlers.app import create_app

        return create_app(settings)

    worker = (
        None if no_worker else subprocess.Popen([sys.executable, "-P", "-m", "handlers", "worker"])
    )
    master = os.getpid()
    try:
        WebServer(create_app, host, port or settings.port).run()
    finally:
        if worker and os.getpid() == master:
            worker.terminate()
            worker.wait()
