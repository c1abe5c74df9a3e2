"""One suite's evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import polars as pl

from bot.config.load import CONFIG_PATH
from bot.config.schema import Suite
from bot.evidence import SuiteEvidence
from bot.formats.files import File
from bot.formats.status_csv import read_remarks
from bot.gather.anchors import Anchors
from bot.gather.baselines import BaselineSearch
from bot.gather.context import Context
from bot.gather.runs import Haul, RunReader
from bot.gather.target import Target
from bot.model.ci import Run
from bot.model.notices import Gap, Note, UserError
from bot.model.results import Results, on_platform
from bot.model.tests import failing
from bot.patterns import matches
from bot.picks import job_label
from bot.selection import feeds, is_trusted

_LONGEST_BASELINE_WAIT = timedelta(hours=2)
_BASELINE_RECHECK = timedelta(minutes=10)


@dataclass(frozen=True)
class GatheredSuite:
    # None where the suite does not apply, though a run that is still going may yet bring it.
    evidence: SuiteEvidence | None
    waiting: Sequence[str]
    jobs_with_failures: frozenset[int] = frozenset()
    look_again: datetime | None = None


def gather_suite(
    reader: RunReader, anchors: Anchors, target: Target, name: str, rules: Suite
) -> GatheredSuite:
    context = reader.context
    runs = [run for run in target.runs if feeds(run, rules)]
    if not runs or target.subject.run_id not in (None, runs[0].id):
        return GatheredSuite(None, ())
    if target.subject.run_id:
        rules = _without_other_workflows(rules, runs[0])
    haul = reader.haul(runs, name, rules)
    waiting = [_awaited(run) for run in runs if not _has_delivered(reader, run, haul, rules)]
    search = BaselineSearch(reader, anchors, name, rules)
    if rules.baseline != "none":
        search.search([run for run in runs if run.finished or haul.platforms(run)], haul)
    if not (haul.platforms() or search.had or rules.workflows()):
        return GatheredSuite(None, waiting)

    look_again = _wait_for_baseline(context, target, search.awaited)
    waiting += [f"the baseline run of {run.name}" for run in search.awaited if look_again]
    head = haul.results(rules)
    remarks, notes = _remarks(context, rules)
    gaps = [*_stopped_runs(runs, haul, search), *_setup_gaps(reader, rules)]
    evidence = SuiteEvidence(
        name,
        rules,
        replace(head, gaps=[*head.gaps, *gaps], notes=[*head.notes, *notes]),
        search.results(),
        search.baselines,
        partial=_is_partial(context, runs, haul, rules),
        waiting=waiting,
        remarks=remarks,
        acceptances=context.store.commands.accepted(target.key, name),
    )
    return GatheredSuite(
        _with_past(context, evidence), waiting, _jobs_with_failures(haul, head), look_again
    )


def _awaited(run: Run) -> str:
    return f"approval of {run.name}" if run.awaits_approval else f"the {run.name} workflow"


def _has_delivered(reader: RunReader, run: Run, haul: Haul, rules: Suite) -> bool:
    """Where the config names its test jobs, a run's other jobs need not be waited for."""
    globs = {
        name: platform.job
        for name, platform in rules.platforms.items()
        if not platform.workflow or matches([platform.workflow], run.workflow)
    }
    if run.finished or not globs or not all(globs.values()):
        return run.finished
    jobs = reader.listing(run, rules).latest_jobs(rules)
    ours = [job for job in jobs if matches(filter(None, globs.values()), job.name)]
    tested = {label.platform for job in ours if (label := job_label(run, job, rules))}
    return all(job.finished for job in ours) and globs.keys() <= tested | haul.platforms(run)


def _without_other_workflows(rules: Suite, run: Run) -> Suite:
    """A run that is reported by itself does not answer for other workflows' platforms."""
    platforms = {
        name: platform.model_copy(update={"optional": True})
        if platform.workflow and not matches([platform.workflow], run.workflow)
        else platform
        for name, platform in rules.platforms.items()
    }
    return rules.model_copy(update={"platforms": platforms})


def _is_partial(context: Context, runs: Sequence[Run], haul: Haul, rules: Suite) -> bool:
    """Whoever starts a run by hand chooses what it covers, unless it failed. A nightly does not."""
    relevant = [run for run in runs if haul.platforms(run) or rules.workflows()]
    return bool(relevant) and all(
        run.manual
        and run.conclusion == "success"
        and not is_trusted(run, rules.dispatched_by, context.own_login)
        for run in relevant
    )


def _wait_for_baseline(context: Context, target: Target, awaited: Sequence[Run]) -> datetime | None:
    """When to look again, should the event for its end be lost. None once we have waited enough."""
    if not awaited:
        return None
    since = max(
        context.store.sightings.waiting_since(target.key, r.id, context.now) for r in awaited
    )
    waited = context.now - since
    if waited >= _LONGEST_BASELINE_WAIT:
        return None
    return since + _BASELINE_RECHECK * (waited // _BASELINE_RECHECK + 1)


def _stopped_runs(runs: Sequence[Run], haul: Haul, search: BaselineSearch) -> Iterator[Gap]:
    for run in runs:
        if run.cut_short:
            ending = (run.conclusion or "").replace("_", " ")
            platforms: list[str | None] = [*sorted(haul.platforms(run))]
            for platform in platforms or ([None] if search.rules.workflows() else []):
                message = f"the run did not reach its end ({ending}){on_platform(platform or '')}"
                yield Gap(run.workflow, message, platform)


def _setup_gaps(reader: RunReader, rules: Suite) -> Iterator[Gap]:
    # These hide no test in particular, which a `test_file` that no test has makes plain.
    if reader.context.live.lost:
        message = "it is not valid, so what should be here is not known"
        yield Gap(CONFIG_PATH, message, test_file=CONFIG_PATH)
    if rules.store and not reader.bucket(rules):
        yield Gap(
            CONFIG_PATH,
            f"the operator has defined no store named {rules.store}",
            test_file=CONFIG_PATH,
        )


def _remarks(context: Context, rules: Suite) -> tuple[pl.DataFrame | None, list[Note]]:
    path, home = rules.previous_status, context.home or context.github
    if path is None:
        return None, []
    data = home.code.file(path, home.repo.default_branch)
    if data is None:
        return None, [Note(path, "the default branch has no such file, so nothing carries over")]
    try:
        return read_remarks(File(path, data)), []
    except UserError as error:
        return None, [Note(None, str(error))]


def _with_past(context: Context, evidence: SuiteEvidence) -> SuiteEvidence:
    if not evidence.baselines:
        return evidence
    history, branch = context.store.history, evidence.baselines[0].branch
    times = {baseline.platform: baseline.created_at for baseline in evidence.baselines}
    if evidence.head.measurements:
        evidence = replace(evidence, history=history.benchmarks(evidence.name, branch, times))
    if evidence.head.tests.select(failing().any()).item():
        # Unlike the benchmarks' history, this one includes the baseline.
        through = {platform: time + timedelta(seconds=0.5) for platform, time in times.items()}
        evidence = replace(evidence, past_failures=history.failures(evidence.name, branch, through))
    return evidence


def _jobs_with_failures(haul: Haul, head: Results) -> frozenset[int]:
    jobs = {log.label.job for log in head.logs if log.log.failures and log.label.job}
    for pick, bundle in zip(haul.picks, haul.bundles, strict=True):
        contents = bundle.contents
        broken = any(m.status in ("failed", "wrong") for m in contents.measurements)
        if not pick.age and (broken or contents.cases.select(failing().any()).item()):
            jobs |= {job.id for job in pick.jobs}
    return frozenset(jobs)
