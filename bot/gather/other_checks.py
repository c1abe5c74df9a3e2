"""Other CIs' checks and commit statuses: which have failed, and which are worth waiting for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from bot.compare.evidence import JobEvidence
from bot.config.workflows import name_globs
from bot.gather.builds import ActionsAndBuilds
from bot.gather.change import Change
from bot.gather.context import Context
from bot.gather.trust import feeds
from bot.model.builds import Build
from bot.model.ci import Check, Run
from bot.model.diagnosis import Diagnosis, FailedJob, OpenCheck
from bot.model.globs import matches
from bot.triage import diagnose_check

_ACTIONS_APP, _OUR_NAME = "github-actions", "paritybot"
_RED = ("failure", "timed_out")
# GitHub takes none of these for a pass.
_WITHOUT_RESULT = ("cancelled", "action_required", "stale", "startup_failure")
_LONGEST_WAIT, _TO_APPEAR = timedelta(hours=6), timedelta(minutes=10)
_MERGED_PULLS = 3
# A check that ends this soon after ours, or after a review, was waiting for it.
_REACTION = timedelta(minutes=2)
# Jenkins and Travis name a build after its event.
_EVENT_IN_NAME = re.compile(
    r"(?<=^continuous-integration/)([^/]+)/(?:pr-merge|pr-head|branch|pr|push)$"
)


@dataclass(frozen=True)
class OtherChecks:
    checks: Sequence[Check]
    # False where the App or the job's token lacks the permission.
    has_statuses: bool = True


@dataclass(frozen=True)
class Wait:
    """A check that has no result, and the time until which it is awaited."""

    check: OpenCheck
    until: datetime | None = None


def other_checks(context: Context, sha: str) -> OtherChecks:
    checks = context.github.checks
    statuses = checks.statuses(sha) if context.live.config.required_jobs else []
    found = [c for c in (*_latest(context, sha), *(statuses or ())) if _is_anothers(context, c)]
    return OtherChecks(sorted(found, key=lambda check: check.name), statuses is not None)


def _latest(context: Context, sha: str) -> list[Check]:
    """Gives the latest of other Apps' checks, from the list that also serves for ours if it can."""
    checks, crowded = context.github.checks, context.store.values.has_many_checks(sha)
    if not crowded.get():
        if (every := checks.every_if_few(sha)) is None:
            crowded.set(True, context.now)
        else:
            theirs = [check for check in every if _is_anothers(context, check)]
            # Which of two with one name counts is for GitHub to say.
            if len({(check.app_id, check.name) for check in theirs}) == len(theirs):
                return theirs
    return checks.latest(sha)


def failed_checks(
    context: Context, here: OtherChecks, base_commits: Iterable[str]
) -> list[JobEvidence]:
    """Diagnoses other CI's failures from their own output. Their links are never followed."""
    config = context.live.config
    failed = [
        check
        for check in here.checks
        if check.conclusion in _RED
        or (check.conclusion in _WITHOUT_RESULT and config.requires(check.name))
    ]
    on_base = [
        check
        for sha in (dict.fromkeys(base_commits) if failed else ())
        for check in other_checks(context, sha).checks
        if check.conclusion in _RED
    ]
    evidence = []
    for check in failed:
        diagnosis, family = _diagnosis(context, check), (_family(check.name), check.is_status)
        alike = [other for other in on_base if (_family(other.name), other.is_status) == family]
        errors = [_diagnosis(context, other) for other in alike]
        # Where neither says anything that could be compared, a check is no more than a status.
        is_vague = not diagnosis.fingerprint and any(not each.fingerprint for each in errors)
        job = FailedJob(
            check.name,
            check.url,
            diagnosis,
            workflow=check.name,
            required=config.requires(check.name),
            stopped=check.conclusion != "failure",
            optional=matches(config.optional_jobs, check.name),
            is_status=check.is_status or is_vague,
        )
        evidence.append(JobEvidence(job, on_base=errors))
    return evidence


def statuses_of_red_builds(change: Change, runs: Sequence[Run], here: OtherChecks) -> list[Check]:
    """Finds the red statuses whose builds have sent failures, which may or may not be the cause."""
    reader, context = change.reader, change.reader.context
    if not isinstance(actions := context.github.actions, ActionsAndBuilds):
        return []
    red = [c for c in here.checks if c.is_status and c.conclusion in _RED]
    return [
        status
        for run in (runs if red else ())
        if run.is_sent
        if run.id in reader.with_failing_tests or any(job.failed for job in reader.latest_jobs(run))
        for status in actions.build(run.id).own_checks(red)
        if context.live.config.requires(status.name)
    ]


def waits_for(change: Change, runs: Sequence[Run], here: OtherChecks) -> Iterator[Wait]:
    """Lists the required checks that have no result, once all of the commit's runs have ended."""
    context = change.reader.context
    config, named = context.live.config, context.live.config.named_jobs()
    usual = _usual_checks(change) if change.is_gated and context.awaits_all else {}
    times = [*(run.updated_at for run in runs), *(check.ended_at for check in here.checks)]
    times += [context.store.seen.first_seen(change.sha, context.now)]
    since = max(filter(None, times), default=context.now)

    for check in (c for c in here.checks if not c.conclusion and config.requires(c.name)):
        ends_by_itself = usual.get(_family(check.name))
        if matches(named, check.name) or ends_by_itself:
            until = max(since, check.started_at or since) + _LONGEST_WAIT
            yield Wait(OpenCheck(check.name, "overdue", check.url), until)
        else:
            reason = "pending" if ends_by_itself is None else "waits_for_people"
            yield Wait(OpenCheck(check.name, reason, check.url))
    for glob in named if change.is_gated else ():
        if not _has_reported(glob, change, runs, here) and not _is_left_out(glob, change):
            if here.has_statuses:
                yield Wait(OpenCheck(glob, "overdue"), since + _LONGEST_WAIT)
            else:
                yield Wait(OpenCheck(glob, "statuses_required"))
    present = {_family(check.name) for check in here.checks}
    for name, ends_by_itself in usual.items() if change.pull else ():
        is_due = ends_by_itself and config.requires(name) and not matches(named, name)
        if is_due and name not in present:
            yield Wait(OpenCheck(name, "not_reported"), since + _TO_APPEAR)
    for usual_build in _absent_pipelines(change, runs):
        # Once its own status has ended, nothing more will come.
        own = usual_build.own_checks(here.checks)
        has_ended = bool(own) and all(check.conclusion for check in own)
        until = since + (_TO_APPEAR if has_ended else _LONGEST_WAIT)
        yield Wait(OpenCheck(usual_build.pipeline, "not_sent"), until)
    if not here.has_statuses:
        yield Wait(OpenCheck("", "statuses_unreadable"))


def _absent_pipelines(change: Change, runs: Sequence[Run]) -> Iterator[Build]:
    """Gives a build of each pipeline that usually sends results, and has sent none here."""
    context = change.reader.context
    actions, config = context.github.actions, context.live.config
    if not (change.pull and isinstance(actions, ActionsAndBuilds)):
        return
    for build in actions.usual_pipelines(change.pull, context.now):
        run = build.as_run(context.github.repo.id)
        fed = [suite for suite in config.all_suites().values() if feeds(run, suite)]
        is_here = any(each.workflow_id == run.workflow_id for each in runs)
        is_wanted = any(map(change.concerns, fed)) and not matches(config.optional_jobs, run.name)
        if is_wanted and not is_here:
            # Its address would make the statuses of other pull requests seem another pipeline's.
            yield replace(build, url="")


def _is_anothers(context: Context, check: Check) -> bool:
    is_ours = check.app_id is not None and check.app_id == context.app_id
    has_our_name = check.name.partition(" / ")[0].partition(" (run ")[0] == _OUR_NAME
    return not (is_ours or has_our_name or check.app_slug == _ACTIONS_APP)


def _family(name: str) -> str:
    return _EVENT_IN_NAME.sub(r"\1", name)


def _diagnosis(context: Context, check: Check) -> Diagnosis:
    if not check.is_status:
        return diagnose_check(
            check.title, check.summary, check.text, context.live.config.triage.rules
        )
    excerpt = (check.title,) if check.title else ()
    advice = "Open its build to see why: a commit status has no log."
    return Diagnosis(True, "unknown", "status", excerpt, advice)


def _has_reported(glob: str, change: Change, runs: Sequence[Run], here: OtherChecks) -> bool:
    if any(matches([glob], check.name) for check in here.checks):
        return True
    # A matrix that was skipped is listed once, without its values.
    return any(
        matches([glob], job.name) or (job.conclusion == "skipped" and _may_be(glob, job.name))
        for run in runs
        for job in change.reader.jobs(run)
    ) or any(matches([glob], run.name) for run in runs)


def _may_be(glob: str, name: str) -> bool:
    return matches(name_globs(name), glob)


def _is_left_out(glob: str, change: Change) -> bool:
    """Whether it names jobs of workflows, none of which this change starts."""
    starts = {
        change.starts(file)
        for file in change.reader.context.github.actions.workflow_files()
        if (workflow := change.workflow(file))
        for job in workflow.jobs
        if matches([glob], job.names[0]) or (job.names[0] != "*" and matches(job.names, glob))
    }
    return bool(starts) and "yes" not in starts


def _usual_checks(change: Change) -> dict[str, bool | None]:
    """Finds the checks that the last merged pull requests all had.

    It tells whether each ended by itself, or gives None for one that did so on only some.
    """
    context = change.reader.context
    endings: list[dict[str, bool]] = []
    for number, sha in context.github.code.merged_into(change.branch)[:_MERGED_PULLS]:
        endings.append(_endings(context, number, sha))
        if not endings[-1]:
            break
    names = set.intersection(*map(set, endings)) if endings else set()
    answers = {name: {each[name] for each in endings} for name in sorted(names)}
    return {name: own.pop() if len(own) == 1 else None for name, own in answers.items()}


def _endings(context: Context, number: int, sha: str) -> dict[str, bool]:
    """Tells, by name, whether each of a merged pull request's checks ended by itself."""
    github = context.github
    if known := context.store.values.other_checks(number).get():
        return known
    every, statuses = github.checks.latest(sha), github.checks.statuses(sha)
    others = [check for check in (*every, *(statuses or ())) if _is_anothers(context, check)]
    causes = [check.ended_at for check in every if check.name == _OUR_NAME]
    causes += github.code.review_times(number) if others else []

    def by_itself(check: Check) -> bool:
        pauses = (check.ended_at - at for at in causes if at and check.ended_at)
        return bool(check.conclusion) and not any(timedelta(0) < p <= _REACTION for p in pauses)

    endings = {_family(check.name): by_itself(check) for check in others}
    if statuses is not None and all(check.conclusion for check in others):
        context.store.values.other_checks(number).set(endings, context.now)
    return endings
