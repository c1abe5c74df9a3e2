import logging

import click


@click.command("worker")
def command() -> None:
    """Run one more worker."""
    from handlers.app import create_services
    from handlers.jobs import run_worker
    from handlers.queue import Queue, migrate
    from handlers.settings import environment, load_settings

    logging.basicConfig(level=logging.WARNING)
    settings = load_settings(environment())
    services = create_services(settings)
    migrate(services.store.db)
    run_worker(services, Queue(services.store.db), settings.poll_seconds)
