"""A report as check runs, their annotations and the comment."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

import polars as pl

from bot.config.load import CONFIG_PATH, ConfigError
from bot.model.ci import Button, Check
from bot.model.findings import State
from bot.model.masked_data import masked_rows
from bot.model.report import Report, SuiteReport
from bot.model.results import on_platform
from bot.model.tasks import SubjectKey
from bot.render.document import COMMENT_ROWS, Block, Bullets, Code, Heading, Paragraph, counted
from bot.render.headline import headline
from bot.render.report import report_blocks, worth_accepting
from bot.render.sections import test_cells as cells
from bot.render.writers.markdown import fitted
from bot.render.writers.plain import both_ends, one_line, printable

ROLL_UP = "paritybot"
CONFIG_CHECK = f"{ROLL_UP} / config"
MARKER = "<!-- paritybot -->"
# GitHub takes 65,535 bytes in a check's summary and 65,536 characters in a comment.
MAX_BYTES = 65_000
# All of them go in one request, since GitHub adds to those of an earlier one.
MOST_ANNOTATIONS = 50
_CHECK_ROWS = 100
_TITLE_WIDTH = 250
_MESSAGE_WIDTH = 3_000
_RERUN = Button("rerun", "Re-run failed jobs", "Start the failed jobs again")
_ACCEPT = Button("accept", "Accept", "Accept these findings on this commit")
_ACCEPT_BREAKAGES = Button("accept", "Accept breakages", "Take what is broken as the new normal")
_BISECT = Button("bisect", "Bisect", "Find the commit that broke it")
_BREAKAGE_BYTES = 15_000
_PLACE = re.compile(r'([\w./\\-]{1,200}\.[A-Za-z]{1,5})(?::|", line )(\d{1,7})')


@dataclass(frozen=True)
class PendingAnnotation:
    """A failure to annotate, with where it may be: paths and their lines, likeliest first."""

    places: tuple[tuple[str, int], ...]
    title: str
    message: str


def comment_body(report: Report, url: str) -> str:
    return as_comment(_check(ROLL_UP, report, url, can_rerun=False))


def as_comment(roll_up: Check) -> str:
    """Gives the comment. Its marker goes last, so that any quote starts with the verdict."""
    return f"{roll_up.summary}\n\n{MARKER}"


def tracking_body(report: Report, url: str, marker: str) -> str:
    """Gives a report for the tracking issue, which lists the breakages itself."""
    blocks = report_blocks(report, full=False, url=url, lists_breakages=False)
    return f"{fitted(blocks, COMMENT_ROWS, MAX_BYTES - _BREAKAGE_BYTES, url)}\n\n{marker}"


def suite_alone(report: Report, suite: SuiteReport) -> Report:
    own = tuple(each for each in report.breakages if each.suite == suite.name)
    return Report(
        report.subject,
        (suite,),
        warnings=report.warnings,
        reruns=report.reruns,
        breakages=own,
        takes_commands=report.takes_commands,
        can_rerun=report.can_rerun and bool(suite.benchmarks.slowed),
        most_awaited=report.most_awaited,
    )


def checks_of(report: Report, url: str) -> list[tuple[Check, list[PendingAnnotation]]]:
    """Gives the checks, with the roll-up last, so that it never turns green before the suites."""
    can_rerun = bool(report.jobs) and report.can_rerun
    of_suites = [
        (_check(f"{ROLL_UP} / {s.name}", suite_alone(report, s), url, can_rerun), annotations_of(s))
        for s in report.suites
    ]
    return [*of_suites, (_check(ROLL_UP, report, url, can_rerun), [])]


def config_check(error: ConfigError | None) -> tuple[Check, list[PendingAnnotation]]:
    mistakes = error.mistakes if error else []
    title = f"{CONFIG_PATH} is valid"
    body: Block = Paragraph("It takes effect once it is on the default branch.")
    if error:
        title = f"{CONFIG_PATH} has {counted(len(mistakes), 'mistake')}"
        body = Bullets([[f"Line {m.line}: ", Code(m.message, 400)] for m in mistakes])
    summary = fitted([Heading(title), body], 1, MAX_BYTES)
    return Check(CONFIG_CHECK, "failure" if error else "success", title, summary), [
        PendingAnnotation(
            ((CONFIG_PATH, m.line),), "Not valid", printable(m.message)[:_MESSAGE_WIDTH]
        )
        for m in mistakes[:MOST_ANNOTATIONS]
    ]


def _check(name: str, report: Report, url: str, can_rerun: bool) -> Check:
    state, full = report.state, name != ROLL_UP
    blocking = state != State.WAITING and bool(worth_accepting(report))
    only_broken = state == State.NEUTRAL and bool(report.still_broken)
    buttons = {
        _RERUN: can_rerun,
        _ACCEPT: blocking,
        _ACCEPT_BREAKAGES: only_broken and not blocking,
        _BISECT: any(each.offers_bisection for each in report.still_broken),
    }
    blocks = report_blocks(report, full=full, url=url)
    return Check(
        name,
        None if state == State.WAITING else state.value,
        one_line(headline(report), _TITLE_WIDTH),
        fitted(blocks, _CHECK_ROWS if full else COMMENT_ROWS, MAX_BYTES, url),
        details_url=url,
        buttons=tuple(button for button, is_offered in buttons.items() if is_offered),
    )


def annotations_of(suite: SuiteReport) -> list[PendingAnnotation]:
    if suite.tests is None:
        return []
    rows = pl.concat([suite.tests.having("new_failures"), suite.tests.having("unexcused")])
    return list(map(_annotation, masked_rows(rows.head(MOST_ANNOTATIONS)).iter_rows(named=True)))


def _annotation(row: cells.Row) -> PendingAnnotation:
    title = cells.test_id(row) + on_platform(row["platform"])
    message = printable(cells.full_message(row["message"], row["text"])).strip()
    return PendingAnnotation(
        tuple(_places(row)),
        one_line(title, _TITLE_WIDTH),
        both_ends(message, _MESSAGE_WIDTH, "the job's log") or row["status"],
    )


def _places(row: cells.Row) -> Iterator[tuple[str, int]]:
    """Yields where a test may be. Its path may be absolute, relative or only in a traceback."""
    traced = [
        (path.replace("\\", "/"), int(line)) for path, line in _PLACE.findall(row["text"] or "")
    ]
    named = [row["path"].replace("\\", "/")] if row["path"] else []
    module = [part for part in row["class"].split(".") if part.isidentifier() and part.islower()]
    named += [f"{'/'.join(module)}.py"] if module and not named else []
    for path in [*named, *(path for path, _ in traced[:1] if not row["path"])]:
        file = path.rpartition("/")[2]
        lines = (line for other, line in traced if other.rpartition("/")[2] == file)
        line = max(next(lines, row["line"] or 1), 1)
        parts = [part for part in path.split("/") if part not in ("", ".", "..")]
        if path.startswith("/") or path[1:2] == ":":
            yield from (("/".join(parts[start:]), line) for start in range(len(parts))[-6:])
        else:
            yield from ((prefix + "/".join(parts), line) for prefix in ("", "test/", "tests/"))


def report_url(public_url: str, repo: str, subject: SubjectKey) -> str:
    """Gives the address at which the dashboard shows a report."""
    path = quote(str(subject).replace(":", "/"))
    return f"{public_url}/{repo}/reports/{path}" if public_url else ""
