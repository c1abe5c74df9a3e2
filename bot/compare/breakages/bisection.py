"""Which commit to test next, and what the answers so far come to."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.compare.benchmarks.bisecting import side_of
from bot.compare.breakages.disagreements import on_reference
from bot.compare.breakages.streaks import Statuses, statuses_in, words_of
from bot.model.breakages import Answer, Bisection, BisectionState, Breakage, RunFacts
from bot.model.results import Results
from bot.model.tests import IDENTITY, RAN
from bot.model.units import convert

_MEASUREMENTS = 3
# An end must answer, so it gets a second try. Any other commit is stepped round.
_TRIES_AT_AN_END = 2
_MOST_STEPPED_ROUND = 4


def advance(bisection: Bisection, good: str, commits: Sequence[str]) -> Bisection:
    """`commits` follow `good`, and end with the first bad. `testing` is empty once it is over."""
    line = [good, *commits]

    def answer(sha: str) -> Answer | None:
        given = bisection.answers.get(sha, ())
        last = given[-1] if given else None
        tries = _TRIES_AT_AN_END if sha in (good, line[-1]) else 1
        if last == "absent":
            # Only a test that is new in this range is good where it is absent.
            return "good" if bisection.answers.get(good, ())[-1:] == (last,) else "no result"
        most = _MEASUREMENTS if last == "ambiguous" else tries if last == "no result" else 0
        return None if len(given) < most else last

    sides = [answer(sha) for sha in line]
    high = sides.index("bad", 1) if "bad" in sides[1:] else len(line) - 1
    low = max((at for at in range(high) if sides[at] == "good"), default=0)

    def now(state: BisectionState, testing: str = "") -> Bisection:
        left, repeated = tuple(line[low + 1 : high + 1]), sides[-1] == "bad"
        return replace(bisection, state=state, testing=testing, left=left, repeated=repeated)

    if sides[-1] != "bad":
        over: BisectionState = "not repeated" if sides[-1] == "good" else "range"
        return now(over) if sides[-1] else now("running", line[-1])
    if sides[0] != "good":
        over = "environment" if sides[0] == "bad" else "range"
        return now(over) if sides[0] else now("running", good)
    untested = [at for at in range(low + 1, high) if sides[at] is None]
    unanswered = sum(side in ("ambiguous", "no result") for side in sides)
    if not untested or unanswered > _MOST_STEPPED_ROUND:
        return now("found" if high == low + 1 else "range")
    return now("running", line[min(untested, key=lambda at: abs(2 * at - low - high))])


def with_answer(
    breakage: Breakage,
    facts: RunFacts,
    results: Results,
    jobs: Mapping[str, str],
    reference: str | None,
) -> Bisection:
    """After the run of the commit that was being tested. The first part speaks for the rest."""
    bisection, slowdown = breakage.bisection, breakage.slowdown
    assert bisection
    sha, values = bisection.testing, bisection.values
    answer: Answer = "no result"
    if slowdown is None:
        answer = _answer(breakage, facts, results, jobs, reference)
    elif new := [
        value
        for m in results.measurements
        if m.series == slowdown.series and m.status == "ok" and m.value
        if (value := convert(m.value, m.unit, slowdown.unit))
    ]:
        values = {**values, sha: (*values.get(sha, ()), new[0])}
        answer = side_of(
            values[sha], good=slowdown.before, bad=slowdown.after, noise=slowdown.noise
        )
    url = facts.run.url if answer == "bad" else bisection.url
    return replace(_answered(bisection, answer), values=values, url=url)


def without_answer(bisection: Bisection) -> Bisection:
    return _answered(bisection, "no result")


def _answered(bisection: Bisection, answer: Answer) -> Bisection:
    earlier = bisection.answers.get(bisection.testing, ())
    return replace(bisection, answers={**bisection.answers, bisection.testing: (*earlier, answer)})


def _answer(
    breakage: Breakage,
    facts: RunFacts,
    results: Results,
    jobs: Mapping[str, str],
    reference: str | None,
) -> Answer:
    part = breakage.parts[0]
    if fault := next((fault for fault in facts.faults if fault.part == part), None):
        same = words_of(fault.error) == words_of(breakage.error)
        return "bad" if same and not fault.flaky else "no result"
    if part.kind == "job":
        return "good" if jobs.get(part.key[1]) == "passed" else "no result"
    known: dict[tuple[str, ...], str]
    if part.kind == "benchmark":
        known = {m.series[:5]: "passed" for m in results.measurements if m.status == "ok"}
    else:
        rows = results.tests.filter(name=part.key[-1]).select(*IDENTITY, "status").rows()
        known = {row[:5]: row[5] for row in rows}
    statuses = Statuses(
        lambda _, parts: {p: known[p.key[:5]] for p in parts if p.key[:5] in known}, lambda *_: ()
    )
    status = statuses_in(facts, [part], statuses).get(part)
    if part.kind != "parity":
        return "good" if status == "passed" else "absent" if status == "absent" else "no result"
    if status not in ("skipped", "absent"):
        return "good" if status in RAN else "no result"
    # Where another workflow runs the reference, it is taken to pass as it did at both ends.
    there = on_reference([part], [facts], reference or "", statuses).get(part, "passed")
    return "bad" if there == "passed" else "no result"
