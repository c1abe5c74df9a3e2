"""Runs that have done all that we need, and stay unfinished until someone approves a job."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, islice

from bot.config.schema import SuiteConfig
from bot.gather.change import Change
from bot.gather.expected import RUNS_TO_SEE, landed, results_of
from bot.gather.runs import RunReader
from bot.gather.trust import feeds
from bot.model.ci import Job, Run, conclusion_of
from bot.model.diagnosis import OpenCheck
from bot.model.globs import matches
from bot.results.names import names_results, role_of

Suites = Mapping[str, SuiteConfig]


def as_base(reader: RunReader, suites: Suites, run: Run) -> Run:
    """Gives a branch's run as ended, if only paused jobs are left and its results are in."""
    return _as_ended(landed(reader, run), suites, run) if run.is_paused else run


def as_head(change: Change, suites: Suites, run: Run) -> Run:
    """Gives the same for a run that is being judged, unless a paused job is required."""
    context = change.reader.context
    config = context.live.config
    # The default requires every job, for the sake of a merge that the App's check guards.
    is_strict = "required_jobs" in config.model_fields_set
    is_strict = is_strict or (change.is_gated and context.awaits_all)
    if not run.is_paused or run.id in change.reader.unopened:
        return run
    if is_strict and any(config.requires(job.name) for job in _left(change.reader, run)):
        return run
    return _as_ended(change, suites, run)


def paused_jobs(reader: RunReader, run: Run) -> list[OpenCheck]:
    """Names the jobs that are not waited for, in a run that was taken as ended."""
    left = _left(reader, run) if run.is_paused and run.finished else []
    return [OpenCheck(job.name, "paused", job.url) for job in left]


def _left(reader: RunReader, run: Run) -> list[Job]:
    return [job for job in reader.latest_jobs(run) if not job.finished]


def _as_ended(change: Change, suites: Suites, run: Run) -> Run:
    left = _left(change.reader, run)
    if not left or not all(job.is_paused for job in left) or _owes_results(change, suites, run):
        return run
    return replace(run, conclusion=conclusion_of(change.reader.latest_jobs(run)))


def _owes_results(change: Change, suites: Suites, run: Run) -> bool:
    """Whether results may be behind the approval. The jobs that follow one are not listed yet."""
    reader = change.reader
    fed = {name: suite for name, suite in suites.items() if feeds(run, suite)}
    here = {name: results_of(reader, run, name, suite) for name, suite in fed.items()}
    on_branch = reader.green_runs_like(replace(run, event="push") if change.is_gated else run)
    alike = chain(
        reader.green_runs_like(run) if change.is_gated or run.landed else (),
        (other for other in on_branch if other.branch == change.branch),
    )
    green = list(islice(alike, RUNS_TO_SEE))
    known = {job.name for each in green[:1] for job in reader.jobs(each)}
    if any(names_results(job.name) for job in _left(reader, run) if job.name not in known):
        return True
    behind = change.uploads_behind(run, _left(reader, run))
    # A merge must not go ahead without them. A baseline can do without what it never had.
    if fed and change.is_gated and any(role_of(glob) == "results" for glob in behind):
        return True
    if not green:
        return bool(fed and not any(here.values()))
    for name, suite in fed.items():
        usual = next(filter(None, (results_of(reader, r, name, suite) for r in green)), {})
        for label in usual.keys() - here[name].keys():
            artifact = usual[label]
            if matches(behind, artifact) or not change.absence(run, artifact, label, suite).reason:
                return True
    return False
