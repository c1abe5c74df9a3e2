"""The `paritybot` command."""

import atexit
import ctypes
import gc
import io
import sys
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

import click

from bot.model.notices import UserError
from handlers.settings import set_variable

# By command, where it is in this package. Only the one that runs is imported.
_COMMANDS = {
    "backtest": "data:backtest",
    "bench": "bench:command",
    "ci": "report:ci",
    "compare": "compare:command",
    "config": "setup:config",
    "demo": "demo:command",
    "doctor": "setup:doctor",
    "import": "data:import_history",
    "init": "setup:init",
    "parity": "parity:command",
    "purge": "data:purge",
    "read": "read:command",
    "report": "report:report",
    "send": "send:command",
    "serve": "server:serve",
    "setup": "setup:setup",
    "token": "tokens:command",
    "triage": "triage:command",
    "upload": "upload:command",
    "worker": "server:worker",
}
# From glibc's malloc.h.
_MALLOPT = {"TRIM_THRESHOLD": -1, "MMAP_THRESHOLD": -3, "ARENA_MAX": -8}


class Refusal(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = resolve_name(f"handlers.cli.{_COMMANDS[cmd_name]}")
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
    # While we read, another thread takes the readers' results, and needs a turn for every 64 KiB.
    sys.setswitchinterval(0.0005)
    # Frozen objects are spared the collections at exit.
    atexit.register(gc.freeze)
    # The programs that `bench` times would inherit these settings.
    if ctx.invoked_subcommand != "bench":
        _tune_allocators(gives_back=ctx.invoked_subcommand in ("serve", "worker"))
        # Our matrices are small, and NumPy's idle threads would spin.
        set_variable("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")


def _tune_allocators(gives_back: bool) -> None:
    """Has freed memory used again, which each thread would keep. It must precede polars' import.

    A server `gives_back` at once, which costs a little time.
    """
    # Above the oversize threshold, a block would be given back at once whatever the decay.
    decay = "dirty_decay_ms:20" if gives_back else "dirty_decay_ms:100,oversize_threshold:0"
    set_variable("_RJEM_MALLOC_CONF", f"narenas:1,muzzy_decay_ms:0,{decay}")
    if gives_back:
        _set_malloc(ARENA_MAX=2, MMAP_THRESHOLD=1 << 20)
        return
    # The tables that readers send are large blocks, and fresh pages for each are slow.
    kept = {"MMAP_THRESHOLD": 32 << 20, "TRIM_THRESHOLD": 32 << 20}
    _set_malloc(**kept)
    # For the readers themselves.
    for name, value in kept.items():
        set_variable(f"MALLOC_{name}_", str(value))


def _set_malloc(**options: int) -> None:
    if sys.platform == "linux":
        # Only glibc is sure to have it.
        with suppress(AttributeError):
            for name, value in options.items():
                ctypes.CDLL(None).mallopt(_MALLOPT[name], value)
