"""How often the gate is wrong on what real test tools write.

\b
    python -m benchmarks.real_tools install TOOLS
    python -m benchmarks.real_tools record TOOLS RECORDINGS
    python -m benchmarks.real_tools judge RECORDINGS --all

TOOLS and RECORDINGS are folders outside the repository.
"""

import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

import click

from benchmarks.real_tools import record as recorder
from benchmarks.real_tools import recordings, score
from benchmarks.real_tools.changes import BASES
from benchmarks.real_tools.projects import HELD_OUT, TOOLS, cases_of

_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
_tool_option = click.option("--tool", "chosen", multiple=True, type=click.Choice(TOOLS))
_all_option = click.option(
    "--all", "everything", is_flag=True, help=f"Include {' and '.join(HELD_OUT)}."
)


@click.group(help=__doc__)
def main():
    # On tables this small, polars's threads cost more than they save. It reads this when it is
    # imported, which is why the commands import the App themselves.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    gc.set_threshold(50_000)


@main.command()
@click.argument("tools", type=_FOLDER)
def install(tools):
    """Install the test tools with pip, npm and micromamba.

    The machine must also have gcc, g++, CMake, Ninja, Node.js, Cargo and LLVM's FileCheck.
    """
    recorder.install(tools)


@main.command()
@click.argument("tools", type=_FOLDER)
@click.argument("folder", metavar="RECORDINGS", type=_FOLDER)
@_tool_option
@click.option("--jobs", default=2, type=click.IntRange(1), help="How many tools run at once.")
def record(tools, folder, chosen, jobs):
    """Run the tools, for each case that is not recorded yet or whose project has changed."""
    if not (tools / "conda").is_dir():
        raise click.UsageError(f"{tools} holds no tools. Run install first.")
    with ThreadPoolExecutor(jobs) as pool:
        found = pool.map(lambda tool: recorder.record(tool, tools, folder), chosen or TOOLS)
        odd = [each for own in found for each in own]
    for case, recording in odd:
        print(f"{case} was not kept, since it must not end like this:\n{recording.log[-1500:]}")
    sys.exit(bool(odd))


@main.command()
@click.argument("folder", metavar="RECORDINGS", type=_FOLDER)
@_tool_option
@_all_option
@click.option("--change", "changes", multiple=True, default=["*"], help="A name or a glob.")
@click.option("--mode", "modes", multiple=True, help="Such as serial, parallel or fail-fast.")
@click.option("--base", "bases", multiple=True, default=BASES, type=click.Choice(BASES))
@click.option("--answers", "out", type=_FOLDER, help="Where to write each answer. [RECORDINGS]")
def judge(folder, chosen, everything, changes, modes, bases, out):
    """Score the App's answers. Exits 1 if a target is missed."""
    from benchmarks.real_tools.judge import judge as answers_to

    wanted = [
        case
        for tool in chosen or _tools(everything)
        for case in cases_of(tool)
        if case.base in bases and case.mode in (modes or [case.mode])
        if any(fnmatch(case.change.name, glob) for glob in changes)
    ]
    cases = [case for case in wanted if recordings.is_recorded(folder, case)]
    if not cases:
        raise click.UsageError(f"{folder} holds no such recording.")
    answers = []
    for answer in answers_to(folder, cases):
        answers.append(answer)
        file = (out or folder) / str(answer.case) / "answer.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{answer.state}: {answer.fault or 'right'}\n\n{answer.comment}\n")
        if answer.fault:
            print(answer, flush=True)
    print(f"\n{score.table(answers)}")
    if missing := len(wanted) - len(cases):
        print(f"\nNot recorded, and so left out: {missing:,}")
    sys.exit(not score.meets_targets(answers))


@main.command()
@click.argument("folder", metavar="RECORDINGS", type=_FOLDER)
@_all_option
def sample(folder, everything):
    """Renew the few recordings that the tests replay. Wrong answers are listed and left out."""
    from benchmarks.real_tools.sample import write_sample

    answers = write_sample(folder, _tools(everything))
    wrong = [answer for answer in answers if answer.fault]
    print(*wrong, f"Kept {len(answers) - len(wrong)} of {len(answers)}.", sep="\n")


def _tools(everything):
    return [tool for tool in TOOLS if everything or tool not in HELD_OUT]


main()
