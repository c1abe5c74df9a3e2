import contextlib
import signal
import tempfile
from pathlib import Path

import click

from handlers.cli.options import EXISTING_PATH


@click.command("demo")
@click.option("--port", type=click.IntRange(1, 65535), help="[default: any free port]")
@click.option("--once", is_flag=True, help="Exit once the comment is posted.")
@click.option("--base", type=EXISTING_PATH, help="Your files, as the base run's artifacts.")
@click.option("--head", type=EXISTING_PATH, help="Your files, as the pull request's artifacts.")
def command(port: int | None, once: bool, base: Path | None, head: Path | None) -> None:
    """Run the real server against a GitHub stand-in, offline, and print the comment it posts."""
    from bot.store.repositories import Store
    from handlers.demo import story
    from handlers.demo.bot_process import running_bot
    from handlers.demo.standin.server import running
    from handlers.settings import storage_urls

    if (base is None) != (head is None):
        raise click.UsageError("give both --base and --head, or neither")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.echo("Starting the server and a GitHub stand-in...", err=True)
    with (
        tempfile.TemporaryDirectory(prefix="paritybot-demo-") as folder,
        running() as hub,
        running_bot(hub, Path(folder), port or 0) as bot,
    ):
        click.echo("Sending it workflow runs and a pull request...\n", err=True)
        store, add_earlier_weeks = Store(*storage_urls(bot.environment)), None
        if base and head:
            pull = story.own_pull_request(hub, base, head)
        else:
            pull, add_earlier_weeks = story.sample_pull_request(hub, store, bot.settle)
        bot.settle()
        for comment in pull.comments:
            click.echo(comment.body)
        if not pull.comments:
            click.echo("No comment was posted, since no results were recognised.", err=True)
        checks = {
            c.fields["name"]: c.fields.get("conclusion")
            for c in pull.repo.checks
            if c.sha == pull.sha
        }
        states = (f"{name}: {state or 'in progress'}" for name, state in sorted(checks.items()))
        click.echo(f"\nChecks: {', '.join(states)}", err=True)
        if base is None:
            click.echo("\nA second pull request, whose doubts are settled by re-runs:\n", err=True)
            click.echo(story.pull_request_with_reruns(hub, store, bot.settle).comments[0].body)
            click.echo("\nWith no config, what the check says of a pull request that:\n", err=True)
            for what, each in story.pull_requests_with_no_config(hub, bot.settle).items():
                check = next(
                    c.fields
                    for c in each.repo.checks[::-1]
                    if (c.sha, c.fields["name"]) == (each.sha, "paritybot")
                )
                click.echo(f"{what}\n  {check['conclusion']}: {check['output']['title']}")
        if not once:
            click.echo(f"The dashboard is at {bot.url}/. Press Ctrl-C to stop.", err=True)
            with contextlib.suppress(KeyboardInterrupt):
                if add_earlier_weeks:
                    click.echo("Earlier weeks of sample history are on their way.", err=True)
                    add_earlier_weeks()
                    click.echo("The sample history is complete.", err=True)
                bot.process.wait()
