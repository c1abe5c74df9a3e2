"""From paths and flags to results, and from a report to files and an exit status."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from pydantic import ValidationError

from bot.artifacts import local_history
from bot.artifacts.archives import entries
from bot.artifacts.local import PYTORCH_URL, read_paths
from bot.artifacts.read import Progress
from bot.compare.evaluate import evaluate
from bot.compare.evidence import Evidence, SuiteEvidence
from bot.config.schema import PERCENT_KEYS, SuiteConfig, doubt_about_percent
from bot.model.globs import file_captures
from bot.model.notices import UserError
from bot.model.report import Report, Subject
from bot.model.results import ParsedArtifact, Results
from bot.render.exports.data import compare_json
from bot.results.names import artifact_captures
from handlers.cli.options import read_config, show, warn
from handlers.report_files import EXIT_STATUS, full_blocks, suite_files, write_files
from handlers.settings import limits_from_environment

_NAMED_REASONS = 10


def choose_suite(
    config_file: Path | None, name: str | None, paths: Sequence[Path], **flags: Any
) -> SuiteConfig:
    """Gives the config's suite for these paths, with whatever the flags say on top."""
    suites = read_config(config_file).suites
    if name is not None and name not in suites:
        raise UserError(f"the config has no suite '{name}'; it has {', '.join(suites) or 'none'}")
    if name is None and len(suites) > 1:
        name = _matching_suite(suites, paths)
    suite = suites[name or next(iter(suites))] if suites else SuiteConfig.model_construct()
    # `advisory` is about a check. A command's first line goes with its exit status.
    suite = suite.model_copy(update={"advisory": False})
    given = {key: value for key, value in flags.items() if value not in (None, (), {})}
    if not given:
        return suite
    try:
        checked = SuiteConfig.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        raise UserError(f"--{str(first['loc'][0]).replace('_', '-')}: {reason}") from None
    for key in PERCENT_KEYS:
        if doubt := doubt_about_percent(given.get(key)):
            warn(f"--{key.replace('_', '-')} {doubt}")
    return suite.model_copy(update={key: getattr(checked, key) for key in given})


def _matching_suite(suites: Mapping[str, SuiteConfig], paths: Sequence[Path]) -> str:
    limits = limits_from_environment()
    names = [f"{p.name}/{e.name}" for p in paths for e in entries(p, p.name, limits)[0]]
    folders = {part for name in names for part in name.split("/")}
    clues: list[Callable[[SuiteConfig], bool]] = [
        lambda s: any(artifact_captures(s.artifact, f) is not None for f in folders),
        lambda s: any(file_captures(s.files, name) is not None for name in names),
        lambda s: bool(s.csv) and any(name.endswith((".csv", ".tsv")) for name in names),
    ]
    for clue in clues:
        if len(found := [name for name, suite in suites.items() if clue(suite)]) == 1:
            return found[0]
    raise UserError(f"the config has several suites; pick one with --suite: {', '.join(suites)}")


def read_artifacts(
    paths: Sequence[Path],
    suite: SuiteConfig,
    repo_url: str = PYTORCH_URL,
    pool: Executor | None = None,
) -> list[list[ParsedArtifact]]:
    with _progress() as progress:
        return read_paths(paths, suite, limits_from_environment(), progress, repo_url, pool)


def read_history(
    paths: Sequence[Path], head: local_history.Head, base: Sequence[ParsedArtifact]
) -> list[local_history.EarlierRun]:
    """Gives each path as one run, and warns of those that seem to hold several."""
    runs, limits = [], limits_from_environment()
    with _progress() as progress:
        for run in local_history.read_history(paths, head, local_history.files_in(base), limits):
            runs.append(run)
            if progress:
                progress(len(runs) / len(paths))
    usual = local_history.copies_in(base) if any(run.copies for run in runs) else 0
    for path, run in zip(paths, runs, strict=True):
        if run.copies >= 2 * usual > 0:
            warn(
                f"--history {path} seems to hold several runs, but is read as one. Give each its "
                f"own --history, oldest first: --history {path}/RUN1 --history {path}/RUN2 ..."
            )
    return runs


def require_something(sides: Sequence[Results]) -> None:
    if any(side.has_results or side.versions or side.logs for side in sides):
        return
    notices = [gap for side in sides for gap in side.gaps]
    reasons = [": ".join(filter(None, (gap.file, gap.message))) for gap in notices]
    lines = list(dict.fromkeys(reasons))[:_NAMED_REASONS] or ["the filters left everything out"]
    raise UserError("\n  ".join(["nothing could be read", *lines]))


def deliver(
    report: Report, out: Path | None, output_format: str, data: Callable[[], dict[str, Any]]
) -> NoReturn:
    """Writes the files, prints the report, and exits with its verdict."""
    blocks = full_blocks(report)
    if out:
        write_files(out, suite_files(report, blocks))
    show(output_format, blocks, data)
    raise SystemExit(EXIT_STATUS[report.verdict])


def deliver_comparison(evidence: SuiteEvidence, out: Path | None, output_format: str) -> NoReturn:
    report = evaluate(Evidence(Subject(), [evidence]))
    deliver(report, out, output_format, lambda: compare_json(report.suites[0]))


@contextmanager
def _progress() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=1)
        yield lambda done: bar.update(task, completed=done)
