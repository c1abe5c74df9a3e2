"""What a suite is judged by, beside its runs' artifacts."""

from collections.abc import Sequence
from urllib.parse import quote

import polars as pl

from bot.config.schema import SuiteConfig
from bot.formats.pytorch.reports import read_remarks
from bot.formats.source import File
from bot.gather.context import Context
from bot.gather.past import past_inputs
from bot.gather.reuse import Trail
from bot.gather.target import Target
from bot.model.notices import Note, UserError
from bot.model.report import Baseline


def changed_files(
    context: Context, target: Target, baselines: Sequence[Baseline]
) -> list[str] | None:
    if target.pull:
        return context.github.code.files_of(target.pull.number)
    oldest = min(baselines, key=lambda baseline: baseline.created_at, default=None)
    return context.github.code.files_between(oldest.sha, target.subject.sha) if oldest else None


def changed_on_base(
    context: Context, target: Target, baselines: Sequence[Baseline]
) -> list[str] | None:
    """What a pull request's base has changed since a baseline that is older than it should be."""
    older = [baseline for baseline in baselines if baseline.distance or baseline.nightly]
    if not (older and target.pull):
        return []
    oldest = min(older, key=lambda baseline: baseline.created_at)
    return context.github.code.files_between(oldest.sha, quote(target.pull.base_branch, safe=""))


def earlier_remarks(context: Context, suite: SuiteConfig) -> tuple[pl.DataFrame | None, list[Note]]:
    path, home = suite.previous_status, context.home or context.github
    if path is None:
        return None, []
    data = home.code.file(path, home.repo.default_branch)
    if data is None:
        return None, [Note(path, "the default branch has no such file, so nothing carries over")]
    try:
        return read_remarks(File(path, data)), []
    except UserError as error:
        return None, [Note(None, str(error))]


def background_inputs(
    context: Context, target: Target, name: str, suite: SuiteConfig, trail: Trail
) -> list[object]:
    """Whatever `gather_suite` reads beside the runs must be here too."""
    home = context.home or context.github
    inputs: list[object] = [
        target.subject,
        [(run.id, run.conclusion) for run in target.rivals],
        trail.has_tests and changed_files(context, target, trail.baselines),
        suite.previous_status and home.code.file(suite.previous_status, home.repo.default_branch),
    ]
    if store := context.store:
        inputs.append(store.quarantines.active(context.now))
        inputs += past_inputs(context, target, name, trail.baselines, trail.failing)
    return inputs
