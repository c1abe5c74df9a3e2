"""The commands that start runs: `bench`, `rerun` and the button that bisects."""

from functools import partial

from bot.config.schema import Dispatch, SuiteConfig, file_name
from bot.gather.evidence import own_suites
from bot.gather.runs import RunReader
from bot.github.errors import RefusedError
from bot.model.ci import Job, PullRequest, Run
from bot.render.document import Code, Link, Paragraph, Span, counted, joined, some_of
from bot.store.requests import StoredRequest
from bot.tasks.commands.invocation import (
    Answer,
    DeclinedError,
    Invocation,
    lacks_permission,
    unknown,
    usage,
)
from bot.tasks.commands.waivers import breakages_on_show
from bot.tasks.reports import slowed_jobs
from bot.tasks.requests import ask_once, dispatch_once, would_displace

_NAMED_JOBS = 4


def bench(invocation: Invocation) -> Answer:
    context, pull = invocation.context, invocation.target.pull
    words = invocation.command.words
    named = words[0] if words and "=" not in words[0] else None
    name, suite, dispatch = _dispatchable(own_suites(context), named)
    if pull is None:
        raise DeclinedError("This only works on a pull request.")
    invocation.ensure_no_push_since()
    inputs = _inputs(dispatch, words[1:] if named else words, pull)
    ref = pull.head_branch
    if pull.head_repo_id != context.github.repo.id:
        if not dispatch.sha_input:
            raise DeclinedError(
                "GitHub cannot run a workflow on a fork's branch. To measure forks, let the "
                "workflow take the commit as an input, and name that in ",
                Code(f"suites.{name}.dispatch.sha_input"),
                ".",
            )
        ref = context.github.repo.default_branch
    workflows = list(dict.fromkeys(map(file_name, suite.workflows())))
    if not workflows or any(set(workflow) & set("*?") for workflow in workflows):
        raise DeclinedError(
            "The config must give the file name in ", Code(f"suites.{name}.workflow"), "."
        )
    started, refusals = [], []
    for workflow in workflows:
        try:
            _dispatch(invocation, workflow, ref, inputs, dispatch.sha_input)
            started.append(Code(workflow))
        except DeclinedError as declined:
            refusals.append(Paragraph(declined.text))
    if not started:
        return Answer(refusals[:1])
    what: list[Span] = ["Started ", *joined(started, ", "), " for ", Code(pull.head_sha[:7])]
    return Answer([Paragraph([*what, ". Its result will join the report here."]), *refusals], True)


def _dispatchable(
    suites: dict[str, SuiteConfig], name: str | None
) -> tuple[str, SuiteConfig, Dispatch]:
    able = {name: suite for name, suite in suites.items() if suite.dispatch is not None}
    able = able or {name: suite for name, suite in suites.items() if suite.workflows()}
    if not able:
        raise DeclinedError("No suite in the config has a ", Code("workflow"), " to start.")
    if name is None and len(able) > 1:
        raise DeclinedError("Say which suite: ", *joined([Code(each) for each in able], ", "), ".")
    name = name or next(iter(able))
    if name not in able:
        raise unknown("suite to start named", name, able)
    return name, able[name], able[name].dispatch or Dispatch()


def _inputs(dispatch: Dispatch, words: list[str], pull: PullRequest) -> dict[str, str]:
    inputs = dispatch.inputs_for(pull.head_sha)
    allowed = {*inputs, *dispatch.allow} - {dispatch.sha_input}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals:
            raise usage("bench")
        if key not in allowed:
            raise unknown("allowed input", key, allowed)
        inputs[key] = value
    return inputs


def _dispatch(
    invocation: Invocation, workflow: str, ref: str, inputs: dict[str, str], sha_input: str | None
) -> None:
    context, purpose = invocation.context, f"{invocation.task.ref}:{workflow}"
    sha, earlier = invocation.target.subject.sha, context.store.requests.find(purpose)
    may_harm = ref == context.github.repo.default_branch and not earlier
    if may_harm and would_displace(context, workflow, ref, sha_input, is_asked_for=True):
        raise DeclinedError(
            Code(workflow),
            " could cancel a run that is going on the default branch, through its ",
            Code("concurrency"),
            " group. Ask again when that run has ended.",
        )
    try:
        dispatch_once(context, purpose, workflow, ref, inputs, sha)
    except RefusedError as error:
        if error.is_about_permission:
            raise lacks_permission("start a workflow") from None
        raise DeclinedError(
            "GitHub would not start ", Code(workflow), ": ", Code(error.message), "."
        ) from None


def rerun(invocation: Invocation) -> Answer:
    runs, slowed = invocation.target.own_runs, _slowed_jobs(invocation)
    failed, measured, problems = list[Link](), list[str](), list[Span]()
    for run in runs:
        own = [job for its, job in slowed or () if its.id == run.id]
        if run.is_sent:
            if own or run.has_failed:
                problems += [" I cannot re-run a build of another CI, so do that on "]
                problems += [Link(run.name, run.url), "."]
            continue
        try:
            started = _rerun(invocation, run, own[0] if own else None)
        except RefusedError as error:
            if error.is_about_permission:
                raise lacks_permission("re-run jobs") from None
            problems += [" GitHub would not re-run ", Code(run.name), ": "]
            problems += [Code(error.message), "."]
            continue
        if started:
            measured.append(started)
        elif started is not None:
            failed.append(Link(run.name, run.url))
        left = [job.name for job in own if job.name != started and (started or not job.failed)]
        if left and started is not None:
            problems += [" GitHub takes one request for a run at a time, so ask again for "]
            problems += [*_named(left), " once this has ended."]
    if failed or measured:
        parts: list[list[Span]] = [
            ["Re-running the failed jobs of ", *joined(failed, ", "), "."] if failed else [],
            ["Measuring again in ", *_named(measured), "."] if measured else [],
        ]
        return Answer([Paragraph([*joined(parts, " "), *problems])], True)
    if problems:
        raise DeclinedError("Nothing was re-run.", *problems)
    if any(not run.finished for run in runs):
        raise DeclinedError(
            "No run has failed so far, and GitHub re-runs jobs only once their run has ended."
        )
    raise DeclinedError(
        "No workflow run has failed on this commit, so there is nothing to re-run."
        if slowed is None
        else "I cannot tell which job measured the slower benchmarks, so re-run it on GitHub. "
        "It helps if the job's name shares a word with its artifact's."
    )


def _named(jobs: list[str]) -> list[Span]:
    return some_of([Code(job, 100) for job in jobs], _NAMED_JOBS, "job")


def _slowed_jobs(invocation: Invocation) -> list[tuple[Run, Job]] | None:
    """Gives the jobs of the slower and suspect benchmarks, or None if the report shows none."""
    shown = invocation.context.store.reports.load_if_whole(invocation.target.key)
    if not (shown and any(s.benchmarks.slowed for s in shown.suites)):
        return None
    return slowed_jobs(RunReader(invocation.context), invocation.target, shown)


def _rerun(invocation: Invocation, run: Run, slowed: Job | None) -> str | None:
    """Re-runs the run's failed jobs and gives "", or else the slowed job and gives its name.

    None says that neither this try nor an earlier one started anything.
    """
    context, purpose = invocation.context, f"{invocation.task.ref}:rerun {run.id}"

    def has_begun(earlier: StoredRequest) -> bool:
        return bool(run.attempt > earlier.details["attempt"])

    if (earlier := context.store.requests.find(purpose)) and has_begun(earlier):
        return str(earlier.details.get("job", ""))
    if run.has_failed:
        job, call = "", partial(context.github.actions.rerun_failed_jobs, run.id)
    elif slowed and run.finished:
        job, call = slowed.name, partial(context.github.actions.rerun_job, slowed)
    else:
        return None
    details = {"attempt": run.attempt, "job": job}
    request = StoredRequest(purpose, "commanded rerun", context.now, details, run.id)
    ask_once(context, [request], call, has_begun)
    return job


def bisect(invocation: Invocation) -> Answer:
    wanted = [
        each
        for each in breakages_on_show(invocation, invocation.command.rest)
        if each.offers_bisection
    ]
    if not wanted and (sent := [run for run in invocation.target.own_runs if run.is_sent]):
        link = Link(sent[0].name, sent[0].url)
        raise DeclinedError("Nothing was done: I cannot start builds of ", link, " to bisect.")
    if not wanted:
        raise DeclinedError("Nothing was done: there is no breakage here to bisect.")
    context = invocation.context
    for each in wanted:
        context.store.values.bisection_asked(each.id).set(invocation.task.ref, context.now)
    started = f"Bisecting {counted(len(wanted), 'breakage')}. The check shows how far it has got."
    return Answer([Paragraph(started)], True)
