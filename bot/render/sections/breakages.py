"""What is broken on a branch, since when, and who may have done it."""

from collections import Counter
from collections.abc import Sequence

from bot.model.breakages import Breakage, Merged
from bot.model.ci import is_sent
from bot.model.history import Item, ItemKind, PastRun
from bot.model.masking import mask_name
from bot.model.units import shown
from bot.render.document import Code, Link, Span, Table, Text, counted, joined, some_of, table_of
from bot.triage.failures import shown_error

_NOUNS: dict[ItemKind, tuple[str, str]] = {
    "test": ("failing test", "failing tests"),
    "parity": ("new disagreement", "new disagreements"),
    "benchmark": ("broken benchmark", "broken benchmarks"),
    "slowdown": ("slower benchmark", "slower benchmarks"),
    "creep": ("creeping benchmark", "creeping benchmarks"),
    "job": ("failing job", "failing jobs"),
}
_ENDINGS = {"mended": "mended by", "removed": "removed or skipped by", "accepted": "accepted at"}
_NAMED_PARTS, _NAMED_PULLS, _NAMED_PACKAGES = 3, 8, 3


def counts(breakages: Sequence[Breakage]) -> str:
    kinds = Counter(part.kind for part in {part for each in breakages for part in each.parts})
    return ", ".join(counted(kinds[kind], *_NOUNS[kind]) for kind in _NOUNS if kinds[kind])


def _part_name(part: Item) -> str:
    is_test = part.kind in ("test", "parity")
    names = map(mask_name, filter(None, part.names))
    return ("::" if is_test else " ").join(dict.fromkeys(names))


def named_parts(breakage: Breakage) -> dict[str, Item]:
    """Gives one item for each name, which it may have on several platforms."""
    return {_part_name(part): part for part in breakage.parts}


def platforms_of(breakage: Breakage) -> list[str]:
    return sorted({part.platform for part in breakage.parts} - {""})


def what_broke(breakage: Breakage) -> list[Span]:
    is_test = breakage.kind in ("test", "parity")
    parts = named_parts(breakage).items()
    listed = some_of([Code(n, 120, p.key[1:] if is_test else ()) for n, p in parts], _NAMED_PARTS)
    platforms = some_of([Code(name, 40) for name in platforms_of(breakage)], _NAMED_PARTS)
    return joined([listed, platforms], " on ")


def symptom(breakage: Breakage) -> Text:
    if (slowdown := breakage.slowdown) is None:
        return Code(shown_error(breakage.error, None), 160)
    levels = " to ".join(shown(level, slowdown.unit) for level in (slowdown.before, slowdown.after))
    gradually = ", little by little" if slowdown.kind == "creep" else ""
    worse = f"{slowdown.factor - 1:.0%} worse{gradually}: "
    return [worse, Code(f"{slowdown.series.metric} {levels}", 80)]


def run_of(run: PastRun) -> list[Span]:
    return joined([Code(run.sha[:7]), Link("run", run.url)], " ")


def span_of(breakage: Breakage) -> list[Span]:
    good, bad = breakage.last_good, breakage.first_bad
    first: list[Span] = ["first bad ", *run_of(bad), f" on {bad.created_at:%Y-%m-%d}"]
    doubt = "" if breakage.confirmed else "not confirmed yet"
    return joined(
        [first, ["last good ", *run_of(good)] if good else "never seen to pass", doubt], ", "
    )


def cause(breakage: Breakage, repo_url: str = "") -> list[Span]:
    """Gives who or what may have broken it.

    Without `repo_url`, pull requests are plain text, and so get no link back to us.
    """
    suspects, parts = breakage.suspects, list[Text]()
    if culprit := breakage.culprit:
        parts.append(
            joined([["traced to ", Code(culprit.sha[:7])], _pull(culprit, repo_url)], ", ")
        )
    elif suspects:
        pulls = {c.pull_request: _pull(c, repo_url) for c in suspects if c.pull_request}
        among = f"{counted(len(suspects), 'commit')} in the range"
        parts.append(joined([among, some_of(list(pulls.values()), _NAMED_PULLS)], ": "))
    parts.append(note(breakage))
    versions = (
        f"{v.package} {v.base or 'absent'} → {v.head or 'absent'}" for v in breakage.versions
    )
    if changed := [Code(version, 80) for version in dict.fromkeys(versions)]:
        parts.append(["packages changed: ", *some_of(changed, _NAMED_PACKAGES)])
    return joined(parts, "; ")


def note(breakage: Breakage) -> str:
    """Says why no commit is blamed, or how far a bisection has got."""
    if breakage.flaky:
        return "a known flake that now fails every time, so no commit is blamed"
    if breakage.commits == ():
        return "the same commit passed before, so the cause is outside the code"
    if is_sent(breakage.first_bad.run_id) and len(breakage.suspects) > 1:
        return "another CI's builds cannot be started from here to bisect it"
    bisection = breakage.bisection
    if bisection is None or (bisection.is_going and not breakage.can_bisect):
        return ""
    runs = counted(bisection.runs, "run")
    return {
        "running": f"bisecting: {runs} done, now testing {bisection.testing[:7]}",
        "busy": f"bisecting waits for runs that it could cancel to end, after {runs}",
        "no budget": f"bisecting is paused after {runs}, since the day's budget of runs is spent",
        "refused": "bisecting stopped, since GitHub would not start the workflow",
        "found": f"bisected in {runs}",
        "range": f"bisecting could not narrow it further in {runs}",
        "not repeated": "the first bad commit passed when it was run again, so no commit is blamed",
        "environment": "the last good commit fails now too, so the environment changed",
    }[bisection.state]


def ending_of(breakage: Breakage) -> list[Span]:
    ending = breakage.ending
    return [f"{_ENDINGS[ending.how]} ", *run_of(ending.run)] if ending else []


def breakage_table(breakages: Sequence[Breakage], *, endings: bool = False) -> Table:
    columns = {"Broken": what_broke, "How": symptom, "Since": span_of, "Cause": cause}
    return table_of(columns | ({"Now": ending_of} if endings else {}), breakages)


def _pull(commit: Merged, repo_url: str) -> list[Span]:
    if commit.pull_request is None:
        return []
    name, url = f"#{commit.pull_request}", f"{repo_url}/pull/{commit.pull_request}"
    return joined([Link(name, url) if repo_url else Code(name), Code(commit.author, 40)], " by ")
