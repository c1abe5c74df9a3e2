"""Which commit to test next, and what the answers so far come to."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from bot.compare.breakages.statuses import Statuses, repeats
from bot.compare.breakages.streaks import NOT_RUN, on_reference
from bot.model.benchmarks import Side
from bot.model.breakages import Answer, Bisection, BisectionState, Breakage, RunFacts
from bot.model.results import Results
from bot.model.tests import RAN
from bot.model.units import convert

_MEASUREMENTS = 3
# An end must answer, so it gets a second try. Any other commit is stepped round.
_TRIES_AT_AN_END = 2
_MOST_STEPPED_ROUND = 4
# A push may displace a run. One that always runs out of time is cancelled too.
_MOST_CANCELLED = 3


def advance(bisection: Bisection, good: str, commits: Sequence[str]) -> Bisection:
    """Gives the bisection with the next commit to test, or with none once it is over.

    `commits` follow `good`, and end with the first bad.
    """
    line = [good, *commits]

    def answer(sha: str) -> Answer | None:
        every = bisection.answers.get(sha, ())
        given = [each for each in every if each != "cancelled"]
        if every[-1:] == ("cancelled",) and len(every) - len(given) >= _MOST_CANCELLED:
            return "no result"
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
    breakage: Breakage, statuses: Statuses, results: Results, reference: str | None
) -> Bisection:
    """Gives the bisection with the answer of the one run that `statuses` has."""
    [facts] = statuses.runs
    bisection, slowdown = breakage.bisection, breakage.slowdown
    assert bisection
    sha, values = bisection.testing, bisection.values
    answer: Answer = "no result"
    if slowdown is None:
        answer = _answer(breakage, facts, statuses, reference)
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


def without_answer(bisection: Bisection, why: Answer = "no result") -> Bisection:
    return _answered(bisection, why)


def _answered(bisection: Bisection, answer: Answer) -> Bisection:
    earlier = bisection.answers.get(bisection.testing, ())
    return replace(bisection, answers={**bisection.answers, bisection.testing: (*earlier, answer)})


def _answer(
    breakage: Breakage, facts: RunFacts, statuses: Statuses, reference: str | None
) -> Answer:
    """The first item speaks for the rest."""
    item = breakage.parts[0]
    if failure := next((each for each in facts.faults if each.part == item), None):
        return "bad" if repeats(failure, breakage.error) and not failure.flaky else "no result"
    status = statuses.of(facts, [item]).get(item)
    if item.kind != "parity":
        is_absent = status == "absent" and item.kind != "job"
        return "good" if status == "passed" else "absent" if is_absent else "no result"
    if status not in NOT_RUN:
        return "good" if status in RAN else "no result"
    # Where another workflow runs the reference, it is taken to pass as it did at both ends.
    there = on_reference([item], [facts], reference or "", statuses).get(item, "passed")
    return "bad" if there == "passed" else "no result"


_ERRORS = 3  # standard errors by which the other level must be ruled out
_MARGIN = 0.15  # of the step, on each side of halfway: a level in between is a third one
_BEYOND = 1.0  # in steps: further outside the two levels, something else has happened


def side_of(values: Sequence[float], *, good: float, bad: float, noise: float) -> Side:
    """`values` are one commit's measurements. The rest are as a `Slowdown` gives them.

    A wrong answer blames the wrong commit, so any doubt is `ambiguous`: measure again.
    """
    usable = [value for value in values if 0 < value < math.inf]
    if not usable or min(good, bad) <= 0 or good == bad:
        return "ambiguous"
    step = math.log(bad / good)
    # 0 is the good level and 1 the bad one, whichever way the metric points.
    places = [math.log(value / good) / step for value in usable]
    error = _ERRORS * math.log1p(noise) / abs(step) / math.sqrt(len(places))
    place = median(places)
    far = max(0.5 + _MARGIN, error)
    if not -_BEYOND - error <= place <= 1 + _BEYOND + error:
        return "ambiguous"
    if place > far and 2 * sum(each > 0.5 for each in places) > len(places):
        return "bad"
    if place < 1 - far and 2 * sum(each < 0.5 for each in places) > len(places):
        return "good"
    return "ambiguous"
