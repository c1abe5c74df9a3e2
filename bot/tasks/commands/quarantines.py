"""The commands that keep tests from blocking: `quarantine` and `unquarantine`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import timedelta

import polars as pl

from bot.model.codeowners import source_path
from bot.model.findings import CLEAN_RUNS, Quarantine
from bot.model.masking import MASK, mask_name
from bot.model.test_functions import covered, function_class, function_name, on_platforms
from bot.model.tests import distinct
from bot.render.document import Code, Paragraph, Span, counted, joined
from bot.render.sections.tests import spelled, spelled_quarantine
from bot.results.names import platform_named
from bot.tasks.commands.invocation import Answer, DeclinedError, Invocation, unknown, usage
from bot.tasks.commands.questions import evidence_of

_DAYS, _MOST_DAYS = 30, 365
_MOST_CANDIDATES = 15
_TEST = re.compile(r"""(?:(["'`])(?P<quoted>.+?)\1(?!\S)|(?P<bare>\S+))\s*(?P<rest>.*)""")
_FOR = re.compile(r"for\s+(?P<days>\d{1,9})(?:d|\s*days?)?(?!\S)\s*", re.IGNORECASE)
_ON = re.compile(r"""on\s+["'`]?(?P<platform>\S+?)["'`]?[:,]?(?!\S)\s*""", re.IGNORECASE)

# A file, a class and a name.
Test = tuple[str, str, str]


def quarantine(invocation: Invocation) -> Answer:
    context, request = invocation.context, invocation.request
    wanted, rest = _test_and_rest(invocation)
    if not rest:
        raise usage("quarantine")
    tests = pl.concat(suite.head.tests for suite in evidence_of(invocation).suites)
    platform, days, reason = _terms(rest, tests)
    since = request.received_at
    until = since + timedelta(days=days)
    draft = Quarantine("", "", wanted, request.actor, reason, since, until, request.pull_request)
    made = _of_what_is_named(replace(draft, platform=platform), tests)
    [own] = covered(tests, [made])
    if own.is_empty():
        raise DeclinedError("Nothing was done: no test here is ", *spelled_quarantine(made), ".")
    context.store.quarantines.put(made)
    count = own.select("file", "class", "name").n_unique()
    now = "" if made.covers == "test" else f" That covers {counted(count, 'test')} here."
    ending = (
        f" is quarantined until {until:%Y-%m-%d}, or until it has passed {CLEAN_RUNS} runs in a "
        f"row on the default branch.{now} It still runs, but its failure blocks no pull request."
    )
    return Answer([Paragraph([*spelled_quarantine(made), ending])], True)


def unquarantine(invocation: Invocation) -> Answer:
    context = invocation.context
    wanted, rest = _test_and_rest(invocation)
    # As it stood when asked, so that a second try at this command gives the same answer.
    active = context.store.quarantines.active(invocation.request.received_at)
    paths = {each.test: each.path for each in active}
    if not (test := _the_one(wanted, paths)):
        raise unknown("quarantined test", wanted, [spelled(*test) for test in paths])
    own = [each for each in active if each.test == test]
    if on := _ON.fullmatch(rest):
        platforms = {each.platform for each in own}
        if not (platform := platform_named(on["platform"], platforms)):
            raise DeclinedError(
                "Nothing was done: what is quarantined is ",
                *joined([spelled_quarantine(each) for each in own], " and "),
                ".",
            )
        own = [each for each in own if each.platform == platform]
    for each in own:
        context.store.quarantines.end(each, context.now)
    ended = joined([spelled_quarantine(each) for each in own], " and ")
    verb = " is" if len(own) == 1 else " are"
    return Answer([Paragraph([*ended, verb, " no longer quarantined."])], True)


def _test_and_rest(invocation: Invocation) -> tuple[str, str]:
    if not (given := _TEST.fullmatch(invocation.command.rest)):
        raise usage(invocation.command.verb)
    return given["quoted"] or given["bare"], given["rest"]


def _terms(rest: str, tests: pl.DataFrame) -> tuple[str, int, str]:
    """Gives the platform, the days and the reason. The first two may come in either order."""
    known = distinct(tests["platform"]) - {""}
    platform, days = "", None
    while True:
        if days is None and (found := _FOR.match(rest)):
            days = int(found["days"])
        # Where no platform has a name, "on" can only begin the reason.
        elif known and not platform and (found := _ON.match(rest)):
            platform = platform_named(found["platform"], known) or found["platform"]
            if tests.select("platform").unique().filter(on_platforms(platform)).is_empty():
                raise unknown("platform", platform, known)
        else:
            break
        rest = rest[found.end() :]
    if not rest:
        raise usage("quarantine")
    if days is not None and not 0 < days <= _MOST_DAYS:
        raise DeclinedError(f"A quarantine lasts from 1 to {_MOST_DAYS} days.")
    return platform, days or _DAYS, rest


def _of_what_is_named(draft: Quarantine, tests: pl.DataFrame) -> Quarantine:
    """Gives the quarantine of the function, or else the test, or else the glob that was typed."""
    wanted, name = draft.name, pl.col("name")
    start = wanted.partition(MASK)[0].rpartition("::")[2]
    ends_so = (pl.lit(wanted).str.ends_with(each) for each in (name, function_name()))
    near = tests.filter(pl.any_horizontal(name.str.starts_with(start), *ends_so))
    functions = near.with_columns(function_class().alias("class"), function_name().alias("name"))
    has_cases = (functions["name"] != near["name"]) | near["class"].str.contains(r"/\d+$")
    of_functions, of_tests = _paths(functions.filter(has_cases)), _paths(near)
    paths = of_tests | of_functions
    if test := _the_one(wanted, paths):
        named = replace(draft, file=test[0], class_name=test[1], name=test[2], path=paths[test])
        return replace(named, covers="function") if test in of_functions else named
    if not set(wanted) & set("*?"):
        raise unknown("test", wanted, [spelled(*test) for test in of_tests])
    if not re.search(r"[^\W_]", wanted):
        raise DeclinedError("Nothing was done: that would quarantine every test.")
    return replace(draft, covers="glob")


def _paths(tests: pl.DataFrame) -> dict[Test, str]:
    rows = tests.select("file", "class", "name", "path").unique().rows()
    return {(file, own, name): source_path(file, path, own) for file, own, name, path in rows}


def _the_one(wanted: str, paths: Mapping[Test, str]) -> Test | None:
    found = [test for test, path in paths.items() if _is_named(test, path, wanted)]
    found = [test for test in found if spelled(*test).strip("\"'") == wanted and test[1]] or found
    if len(found) > 1:
        raise DeclinedError("Nothing was done: ", Code(wanted), " may be ", *_listed(found), ".")
    return next(iter(found), None)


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
