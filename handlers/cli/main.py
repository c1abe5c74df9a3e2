"""The `paritybot` command."""

import atexit
import gc
import importlib
import io
import sys
from typing import Any

import click

from bot.model.notices import UserError
from handlers.allocators import tune_allocators

# Each is the `command` of the module of that name in this package.
_MODULES = {
    "backtest": "backtest",
    "ci": "ci",
    "compare": "compare",
    "config": "config",
    "demo": "demo",
    "doctor": "doctor",
    "import": "import_history",
    "parity": "parity",
    "purge": "purge",
    "read": "read",
    "report": "report",
    "serve": "serve",
    "setup": "setup",
    "triage": "triage",
    "upload": "upload",
    "worker": "worker",
}


class Refusal(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = importlib.import_module(
            f"handlers.cli.{_MODULES[cmd_name]}"
        ).command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        from bot.render.writers.plain import printable

        try:
            return super().invoke(ctx)
        except UserError as error:
            raise Refusal(printable(str(error))) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="paritybot", message="paritybot %(version)s")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Compare tests and benchmarks across commits and platforms.

    Exit status: 0 clean, 1 findings, 2 bad usage or nothing readable, 3 incomplete.
    """
    # Results are many small objects with no cycles among them, which the collector would keep
    # scanning. This lets it run seldom, while servers still get their cycles collected.
    gc.set_threshold(200_000, 50, 100)
    # Frozen objects are spared the collections at exit.
    atexit.register(gc.freeze)
    tune_allocators(gives_back=ctx.invoked_subcommand in ("serve", "worker"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
