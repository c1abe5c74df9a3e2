"""When another CI's build has ended, and when a later one may take the place of an earlier."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial

from bot.github.repository import RepoApi
from bot.model.builds import DEADLINE, Build, latest_attempts, links_to, mark_of
from bot.model.ci import Check
from bot.model.findings import State
from bot.model.report import Report
from bot.model.tasks import PREFIX, SubjectKey, Task
from bot.store.builds import Builds
from bot.tasks.context import TaskContext
from bot.tasks.requests import next_turn
from bot.tasks.status import is_waiting

# Each upload moves the deadline. On this grid, those of one build share a few later looks.
_DEADLINE_GRID = timedelta(minutes=10)


def checks_on(github: RepoApi, sha: str) -> list[Check]:
    """Gives the statuses and other Apps' checks, each with the address of its own CI's page."""
    checks = [check for check in github.checks.latest(sha) if check.app_slug != "github-actions"]
    linked = [replace(check, url=check.their_url) for check in checks]
    return [*linked, *(github.checks.statuses(sha) or ())]


def end_build(builds: Builds, build: Build, conclusion: str, now: datetime) -> None:
    """Ends it, unless it has ended. With a failed job it is not green, whatever its CI says."""
    has_failed = {each.name: each.failed for each in builds.uploads(build)}
    is_red = conclusion == "success" and any(has_failed.values())
    builds.end(build, "failure" if is_red else conclusion, now)


def review_builds(context: TaskContext, task: Task) -> list[Task]:
    """Brings the commit's builds up to date with GitHub and the clock. Gives what follows."""
    builds, now, tasks = context.store.builds, context.now, []
    checks = cache(partial(checks_on, context.github, task.ref))
    listed = builds.listed(sha=task.ref)
    for build in (each for each in listed if not each.conclusion):
        deadline = build.updated_at + DEADLINE
        if conclusion := build.ending(checks()) or ("timed_out" if now >= deadline else None):
            end_build(builds, build, conclusion, now)
        else:
            tasks.append(task.look_at(task.subject, next_turn(deadline, _DEADLINE_GRID)))
    for build in (each for each in listed if each.held):
        earlier = next((b for b in listed if b.pipeline == build.pipeline and not b.held), build)
        if _has_turned_green(earlier, build, checks()):
            builds.release(build)
    if listed and not all(build.pull_request for build in listed):
        ended = [b for b in latest_attempts(builds.listed(sha=task.ref)) if b.conclusion]
        visited = context.store.history.visited(build.id for build in ended)
        new = [b for b in ended if not b.pull_request and (b.id, b.attempt) not in visited]
        tasks += [task.then("history", build.id) for build in new]
        for build in (each for each in ended if each.event == "schedule"):
            own = SubjectKey("run", str(build.id))
            if build not in listed or is_waiting(context, own):
                tasks.append(task.look_at(own))
    return tasks


def release_builds(context: TaskContext, sha: str, before: datetime) -> list[Build]:
    """Lets the commit's later builds count, and gives them."""
    held = [b for b in context.store.builds.listed(sha=sha, held=True) if b.created_at <= before]
    for build in held:
        context.store.builds.release(build)
    return held


def releases_builds(context: TaskContext, report: Report) -> bool:
    """Lets later builds count if there is no failure that they could clear, and tells if any do."""
    passes = report.state in (State.SUCCESS, State.NEUTRAL) and not report.subject.run_id
    return passes and bool(release_builds(context, report.subject.sha, context.now))


def with_held_builds(context: TaskContext, report: Report) -> Report:
    held = context.store.builds.listed(sha=report.subject.sha, held=True)
    if not (held and report.subject.pull_request):
        return report
    warning = (
        "A later build has sent results, which do not count yet. They will once its pipeline's own "
        f"status on GitHub is green, or someone with write access comments {PREFIX}."
    )
    return replace(report, warnings=(*report.warnings, warning))


def _has_turned_green(earlier: Build, later: Build, checks: Sequence[Check]) -> bool:
    """Goes by the earlier build's names for its statuses, since anyone may have sent the later."""
    own = earlier.own_checks(checks)
    is_the_earliers = earlier.id != later.id and any(links_to(c, earlier.url) for c in own)
    is_news = not set(map(mark_of, own)) <= set(earlier.old_endings)
    return is_news and not is_the_earliers and all(c.conclusion == "success" for c in own)
