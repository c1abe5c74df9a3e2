"""Each kind of task: what carries it out, and how soon."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.model.tasks import Kind, Task
from bot.tasks import breakages, foreign, giving_up, history, issue, notify, reports
from bot.tasks.commands.obey import obey
from bot.tasks.context import TaskContext
from bot.tasks.rebuild import rebuild


@dataclass(frozen=True)
class TaskKind:
    # It is safe to repeat, and returns the tasks that follow from it.
    perform: Callable[[TaskContext, Task], list[Task]]
    # Lowest first: finish what was begun before beginning more.
    priority: int = 3
    # Nobody waits for it, so it goes in a queue of its own and holds nobody up.
    background: bool = False


KINDS: dict[Kind, TaskKind] = {
    "command": TaskKind(obey, priority=1),
    "comment": TaskKind(giving_up.update_comment, priority=1),
    "commit": TaskKind(reports.look_at_commit),
    "run": TaskKind(giving_up.look_at_run),
    "pull": TaskKind(reports.look_at_pull),
    "history": TaskKind(history.run_ended),
    "breakages": TaskKind(breakages.look_at_breakages, priority=2, background=True),
    "culprit": TaskKind(notify.tell_culprit, priority=2, background=True),
    "notify": TaskKind(notify.post_messages, background=True),
    "issue": TaskKind(issue.update_issue, priority=1, background=True),
    "poll": TaskKind(foreign.poll, priority=2, background=True),
    "foreign": TaskKind(foreign.look_at_foreign, background=True),
    "landed": TaskKind(history.queue_moved, background=True),
    "rebuild": TaskKind(rebuild, background=True),
    "backfill": TaskKind(history.backfill, priority=4, background=True),
}
