import click


@click.command("worker")
@click.option("--parent", type=int, hidden=True, help="The pid of the `serve` to end with.")
def command(parent: int | None) -> None:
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
