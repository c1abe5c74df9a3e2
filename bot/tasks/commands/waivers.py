"""The commands that keep something from blocking: `accept`, `quarantine` and `unquarantine`."""

import re
from collections.abc import Collection
from datetime import timedelta

import polars as pl

from bot.compare.breakages.derive import concern, subject_of
from bot.model.breakages import Breakage
from bot.model.codeowners import source_path
from bot.model.findings import CLEAN_RUNS, JOBS, Acceptance, Quarantine
from bot.model.history import Item
from bot.model.masking import MASK, mask_name
from bot.model.tasks import Task
from bot.render.document import Code, Paragraph, Span, counted, joined
from bot.render.sections.tests import spelled
from bot.tasks.commands.invocation import Answer, DeclinedError, Invocation, unknown, usage
from bot.tasks.commands.questions import evidence_of

_EVERY_SUITE = "*"
_DAYS, _MOST_DAYS = 30, 365
_MOST_CANDIDATES = 15
_ARGUMENTS = re.compile(
    r"""(?:(["'`])(?P<quoted>.+?)\1(?!\S)|(?P<bare>\S+))"""
    r"(?:\s+for\s+(?P<days>\d{1,9})(?:d|\s*days?)?(?!\S))?\s*(?P<reason>.*)",
    re.IGNORECASE,
)

# A file, a class and a name.
Test = tuple[str, str, str]


def accept(invocation: Invocation) -> Answer:
    context, subject = invocation.context, invocation.target.key
    name, reason = [*invocation.command.rest.split(maxsplit=1), "", ""][:2]
    if not reason:
        raise usage("accept")
    invocation.ensure_no_push_since()
    stored = context.store.reports.find(subject)
    if stored is None or stored.concerns_since > invocation.request.received_at:
        raise DeclinedError("The report has changed since you asked. Read it, then accept again.")
    if name not in (_EVERY_SUITE, JOBS) and name not in stored.concerns:
        raise unknown("suite", name, stored.concerns)
    shown = {
        suite: found
        for suite, found in stored.concerns.items()
        if name in (suite, _EVERY_SUITE) and found
    }
    if not shown:
        return _accept_breakages(invocation, name, reason)
    if not context.store.reports.blobs.is_whole(stored.folder):
        raise DeclinedError("The stored report is lost. Ask for a new look, then accept again.")
    report = context.store.reports.load(stored)
    findings = report.findings
    # A job's breakage goes by its name alone, and its finding also by its error.
    jobs = (job for job in report.jobs if job.finding and job.finding.key in shown.get(JOBS, ()))
    broken = {JOBS: {concern(Item("job", (job.workflow, job.name))) for job in jobs}}
    for suite, found in shown.items():
        slowdowns = {f.key: f.ratio for f in findings if f.suite == suite and f.key and f.ratio}
        concerns = frozenset({*found, *broken.get(suite, ())})
        acceptance = Acceptance(invocation.request.actor, reason, concerns, slowdowns)
        context.store.commands.accept(invocation.task.ref, subject, suite, acceptance, context.now)
    count = counted(sum(map(len, shown.values())), "finding or gap", "findings and gaps")
    where: list[Span] = [f"Accepted {count} in {', '.join(shown)} on ", Code(stored.sha[:7])]
    ending = (
        "its findings outlive a push" if context.live.config.keep_acceptances else "a push ends it"
    )
    return Answer([Paragraph([*where, f". This covers no new finding, and {ending}."])], True)


def quarantine(invocation: Invocation) -> Answer:
    context, request = invocation.context, invocation.request
    given = _ARGUMENTS.fullmatch(invocation.command.rest)
    if not given or not given["reason"]:
        raise usage("quarantine")
    if not 0 < (days := int(given["days"] or _DAYS)) <= _MOST_DAYS:
        raise DeclinedError(f"A quarantine lasts from 1 to {_MOST_DAYS} days.")
    wanted = given["quoted"] or given["bare"]
    tests = pl.concat(suite.head.tests for suite in evidence_of(invocation).suites)
    name = pl.col("name")
    near = tests.filter(
        pl.lit(wanted).str.ends_with(name)
        | name.str.starts_with(wanted.partition(MASK)[0].rpartition("::")[2])
    )
    paths = {
        (file, class_name, own): source_path(file, path, class_name)
        for file, class_name, own, path in near.select("file", "class", "name", "path")
        .unique()
        .rows()
    }
    test, since = _the_one(wanted, paths, "test"), request.received_at
    until = since + timedelta(days=days)
    context.store.quarantines.put(
        Quarantine(
            *test, request.actor, given["reason"], since, until, request.pull_request, paths[test]
        )
    )
    ending = (
        f" is quarantined until {until:%Y-%m-%d}, or until it has passed {CLEAN_RUNS} runs "
        "in a row on the default branch. It still runs, but its failure blocks no pull request."
    )
    return Answer([Paragraph([_shown(test), ending])], True)


def unquarantine(invocation: Invocation) -> Answer:
    context, given = invocation.context, _ARGUMENTS.fullmatch(invocation.command.rest)
    if not given:
        raise usage("unquarantine")
    # As it stood when asked, so that a second try at this command gives the same answer.
    active = {
        each.test: each for each in context.store.quarantines.active(invocation.request.received_at)
    }
    paths = {test: each.path for test, each in active.items()}
    test = _the_one(given["quoted"] or given["bare"], paths, "quarantined test")
    context.store.quarantines.end(active[test], context.now)
    return Answer([Paragraph([_shown(test), " is no longer quarantined."])], True)


def _the_one(wanted: str, paths: dict[Test, str], kind: str) -> Test:
    found = [test for test, path in paths.items() if _is_named(test, path, wanted)]
    found = [test for test in found if spelled(*test).strip("\"'") == wanted and test[1]] or found
    if len(found) == 1:
        return found[0]
    if not found:
        raise unknown(kind, wanted, [spelled(*test) for test in paths])
    raise DeclinedError("Nothing was done: ", Code(wanted), " may be ", *_listed(found), ".")


def _is_named(test: Test, path: str, wanted: str) -> bool:
    """Tells whether `wanted` is its name, after any parts of its file and class in their order."""
    file, class_name, name = map(mask_name, test) if MASK in wanted else test
    before = wanted.removesuffix(name)
    if not wanted.endswith(name) or before[-1:] not in ("", ":", ".", "/", " ", "#"):
        return False
    parts = iter(_parts(f"{path}/{file}/{class_name}"))
    return all(part in parts for part in _parts(before))


def _parts(text: str) -> list[str]:
    return re.findall(r"[^:./\\#\s]+", text)


def _listed(tests: Collection[Test]) -> list[Span]:
    more = f"{len(tests) - _MOST_CANDIDATES:,} more" if len(tests) > _MOST_CANDIDATES else ""
    return joined([*map(_shown, sorted(tests)[:_MOST_CANDIDATES]), more], " or ")


def _shown(test: Test) -> Code:
    return Code(spelled(*test), 400)


def _accept_breakages(invocation: Invocation, suite: str, reason: str) -> Answer:
    shown = breakages_on_show(invocation, suite)
    if not shown:
        raise DeclinedError("There is no finding or gap to accept.")
    context = invocation.context
    for each in shown:
        concerns = frozenset(map(concern, each.parts))
        acceptance = Acceptance(invocation.request.actor, reason, concerns)
        name, subject = f"{invocation.task.ref}:{each.id}", subject_of(each.last_bad)
        context.store.commands.accept(name, subject, each.suite, acceptance, context.now)
    return Answer(
        [Paragraph(f"Accepted {counted(len(shown), 'breakage')} as the new normal.")], True
    )


def derivations(invocation: Invocation) -> list[Task]:
    """Gives the tasks that follow a click on a branch's check, which may concern a breakage."""
    target, task = invocation.target, invocation.task
    suites = () if target.pull else invocation.context.store.history.suites()
    return [task.then("breakages", f"{s}:{on}") for s, on in suites if on == target.subject.branch]


def breakages_on_show(invocation: Invocation, suite: str) -> list[Breakage]:
    """Gives the open breakages that the report shows, as they are now."""
    store = invocation.context.store
    report = store.reports.load_if_whole(invocation.target.key)
    shown = {each.id for each in report.still_broken} if report else set()
    listed = store.breakages.listed(invocation.context.now, branch=invocation.target.subject.branch)
    return [
        b for b in listed if b.id in shown and not b.ending and suite in (_EVERY_SUITE, "", b.suite)
    ]
