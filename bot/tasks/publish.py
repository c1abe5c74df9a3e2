"""Writing to GitHub: look first, and write only what changed. So any write is safe to repeat."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import cache
from typing import Literal

from bot.config.schema import Config
from bot.gather.context import Context
from bot.github.errors import NotFoundError
from bot.model.ci import Annotation, Check, Comment
from bot.model.findings import State
from bot.model.report import Report
from bot.model.stored import digest
from bot.model.tasks import SubjectKey
from bot.render.checks import MARKER, PendingAnnotation

# However the failures' paths are spelled, they cost no more calls than this.
_MOST_LOOKUPS = 40
_JUST_NOW = timedelta(seconds=30)
_PASSES = ("success", "neutral")

Checks = list[tuple[Check, list[PendingAnnotation]]]


def publish_checks(
    context: Context,
    sha: str,
    subject: SubjectKey | Literal["click"],
    wanted: Checks,
    on_top: bool,
    unneeded: Collection[str] = (),
) -> None:
    """Makes these the subject's checks. With `on_top`, no other subject's may hide them.

    Those named `unneeded` are kept up if they exist, and are not created yet.
    """
    checks = context.github.checks
    existing = our_checks(context, sha)
    ours = {check.name: check for check in existing if is_about(check, subject)}
    newest = {check.name: check for check in existing}
    for name in ours.keys() - {check.name for check, _ in wanted}:
        end_check(context, ours[name], "skipped", "This no longer applies to this commit")
    for check, findings in wanted:
        if check.name in unneeded and check.name not in newest:
            continue
        old = ours.get(check.name)
        if on_top and old is not newest.get(check.name):
            old = None
        # Annotations cannot be taken back, so they wait for the end, and their digest is kept.
        findings = findings if check.conclusion else []
        check = replace(check, external_id=f"{subject}|{_digest(findings)}")
        if old and _shown(old) == _shown(check):
            continue
        annotated = old is not None and old.external_id == check.external_id
        annotations = placed_annotations(context, sha, findings)
        reopens = old is not None and old.conclusion and not check.conclusion
        if old is None or reopens or (old.annotation_count and not annotated):
            checks.create(sha, check, annotations)
        else:
            # When it first passed tells later whether another App's check was waiting for it.
            if old.conclusion in _PASSES and check.conclusion in _PASSES:
                check = replace(check, ended_at=old.ended_at)
            checks.update(old.id, check, () if annotated else annotations)


def end_check(context: Context, check: Check, conclusion: str, text: str) -> None:
    if check.title != text:
        ended = replace(check, conclusion=conclusion, title=text, summary=text)
        context.github.checks.update(check.id, ended)


def publish_comment(
    context: Context, number: int, body: str, create: bool, marker: str = MARKER
) -> int | None:
    """Makes this our comment, and gives its id if it is a new one."""
    return _write_comment(context, number, our_comment(context, number, marker), body, create)


def publish_report_comment(
    context: Context, number: int, body: str, create: bool, is_waiting: bool
) -> None:
    """Does the same, without looking first where the comment is known and has to change.

    Each of our writes changes the list of comments, so the next look would never be free.
    """
    noted, said = context.store.values.comment(number), digest(body)
    # A push's first events come together, and all lead to the same words.
    if is_waiting and (recent := noted.get(context.now - _JUST_NOW)) and recent[1] == said:
        return
    if (last := noted.get()) and last[1] != said:
        # Should the answer be lost, we must not believe that it still says what it did.
        noted.set((last[0], ""), context.now)
        with suppress(NotFoundError):
            context.github.issues.edit_comment(last[0], body)
            noted.set((last[0], said), context.now)
            return
    ours = our_comment(context, number)
    comment_id = _write_comment(context, number, ours, body, create) or (ours and ours.id)
    if comment_id and (comment_id, said) != last:
        noted.set((comment_id, said), context.now)


def _write_comment(
    context: Context, number: int, ours: Comment | None, body: str, create: bool
) -> int | None:
    issues = context.github.issues
    if ours is None and create:
        return issues.add_comment(number, body)
    if ours and ours.body.strip() != body:
        issues.edit_comment(ours.id, body)
    return None


def our_comment(context: Context, number: int, marker: str = MARKER) -> Comment | None:
    listed = context.github.issues.comments(number)
    return next((c for c in listed if is_ours(context, c) and marker in c.body), None)


def wants_comment(config: Config, state: str) -> bool:
    """Tells whether a report in this state may open a comment, if it has news."""
    return config.comment == "always" or state in (State.FAILURE, State.ACTION_REQUIRED)


def has_news(report: Report) -> bool:
    """Tells whether the report is worth a new comment."""
    has_results = any(
        suite.tests or suite.benchmarks.changes or suite.benchmarks.without_baseline
        for suite in report.suites
    )
    waiting = {suite.name for suite in report.suites if suite.waiting}
    has_findings = any(each.key and each.suite not in waiting for each in report.findings)
    return bool(has_results or has_findings or report.unexplained_jobs or report.reruns)


def is_ours(context: Context, comment: Comment) -> bool:
    """Tells whether we wrote it. Anyone can paste our marker, or post through an App."""
    same_app = None in (comment.app_id, context.app_id) or comment.app_id == context.app_id
    return comment.author == context.own_login and same_app


def our_checks(context: Context, sha: str) -> list[Check]:
    """Gives the App's checks on the commit, oldest first."""
    return context.github.checks.of_app(sha, context.app_id or 0)


def checks_about(context: Context, sha: str, subject: SubjectKey) -> list[Check]:
    return [check for check in our_checks(context, sha) if is_about(check, subject)]


def is_about(check: Check, subject: SubjectKey | str) -> bool:
    return check.external_id.partition("|")[0] == str(subject)


def _shown(check: Check) -> tuple[str | None, ...]:
    return check.conclusion, check.title, check.summary.strip(), check.external_id


def _digest(findings: Sequence[PendingAnnotation]) -> str:
    return digest([[each.places, each.title, each.message] for each in findings], 12)


def placed_annotations(
    context: Context, sha: str, findings: Sequence[PendingAnnotation]
) -> list[Annotation]:
    @cache
    def exists(path: str) -> bool:
        return exists.cache_info().currsize < _MOST_LOOKUPS and context.github.code.has_file(
            path, sha
        )

    places = ((f, next((place for place in f.places if exists(place[0])), None)) for f in findings)
    return [Annotation(*place, f.title, f.message) for f, place in places if place]
