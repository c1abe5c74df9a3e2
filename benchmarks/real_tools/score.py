"""Whether an answer is right, and the trial's three figures."""

import re
from dataclasses import dataclass

from benchmarks.real_tools.changes import Kind
from benchmarks.real_tools.projects import Case

PASSED, BLAMED, UNSURE = "guilty, and passed", "innocent, and blamed", "innocent, and cannot tell"
TARGETS = {PASSED: 0, BLAMED: 0.003, UNSURE: 0.03}
# The words by which a first line says what such a change did.
_SAYS_SO = {
    Kind.SWITCHES_OFF: re.compile(r"skipped|removed|expected to fail|no longer run"),
    Kind.ALTERS: re.compile(r"differently|another error"),
}


@dataclass(frozen=True)
class Answer:
    case: Case
    # The exit status of the job.
    status: int
    # The conclusion of the required check.
    state: str
    first_line: str
    comment: str

    def __str__(self):
        return f"{self.case}: {self.fault or 'right'}: {self.first_line.lstrip('# ')}"

    @property
    def figures(self):
        """The figures that this pull request counts towards."""
        change = self.case.change
        if change.is_guilty:
            return (PASSED,)
        stopped_early = self.case.mode == "fail-fast" and self.status != 0
        return (BLAMED,) if stopped_early or change.kind == Kind.HOST_FAULT else (BLAMED, UNSURE)

    @property
    def fault(self):
        """The figure that this answer counts against, if it is wrong."""
        if self.state in ("success", "neutral"):
            words = _SAYS_SO.get(self.case.kind)
            fault = None if words and words.search(self.first_line) else PASSED
        else:
            fault = BLAMED if self.state == "failure" else UNSURE
        return fault if fault in self.figures else None


def tally(answers, figure):
    """Gives how many answers count against a figure, and out of how many."""
    counted = [answer for answer in answers if figure in answer.figures]
    return sum(answer.fault == figure for answer in counted), len(counted)


def meets_targets(answers):
    tallies = {figure: tally(answers, figure) for figure in TARGETS}
    return all(wrong <= TARGETS[figure] * count for figure, (wrong, count) in tallies.items())


def table(answers):
    """Gives the figures of each tool and of all, in Markdown."""
    tools = dict.fromkeys(answer.case.tool for answer in answers)
    groups = {tool: [a for a in answers if a.case.tool == tool] for tool in tools}
    rows = [["Tool", "Pull requests", *(figure.capitalize() for figure in TARGETS)]]
    for name, own in (groups | {"All": answers}).items():
        rows.append([name, f"{len(own):,}", *(_share(*tally(own, figure)) for figure in TARGETS)])
    rows.append(["Target", "", *(f"{target:.1%}" for target in TARGETS.values())])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _share(wrong, count):
    return f"{wrong} of {count} ({wrong / count:.1%})" if count else ""
