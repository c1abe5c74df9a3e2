"""One command as its handler gets it, and what the handler gives back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.gather.target import Target
from bot.model.tasks import PREFIX, Request, Task
from bot.render.document import Block, Code, Span, joined
from bot.tasks.commands.parse import VERBS, Command, nearest
from bot.tasks.context import TaskContext


@dataclass(frozen=True)
class Invocation:
    context: TaskContext
    task: Task
    request: Request
    command: Command
    target: Target

    def ensure_no_push_since(self) -> None:
        """Declines after a push, since a command vouches only for the commit that was seen."""
        pull, written, started = self.target.pull, self.request.written_at, self.target.created_at
        if not (pull and written and started) or started <= written:
            return
        if len(self.context.store.seen.heads_of(pull.number)) > 1:
            raise DeclinedError("Nothing was done: there has been a push since you asked.")


@dataclass(frozen=True)
class Answer:
    blocks: Sequence[Block]
    # The report may be different now.
    looks_again: bool = False


class DeclinedError(Exception):
    """Nothing was done, and this says why."""

    def __init__(self, *text: Span) -> None:
        self.text = text


def usage(verb: str) -> DeclinedError:
    return DeclinedError("Write it as ", Code(f"{PREFIX} {VERBS[verb].usage}"), ".")


def unknown(kind: str, name: str, choices: Collection[str]) -> DeclinedError:
    start: list[Span] = [f"There is no {kind} ", Code(name, 80), " here."]
    if close := nearest(name, list(choices)):
        return DeclinedError(*start, " Did you mean ", Code(close), "?")
    listed = joined([Code(choice, 80) for choice in sorted(choices)[:20]], ", ")
    return DeclinedError(*start, *([" Choose from ", *listed, "."] if listed else []))


def lacks_permission(what: str) -> DeclinedError:
    return DeclinedError(
        f"I cannot {what}: the App lacks the ",
        Code("actions: write"),
        " permission. An owner can grant it in the App's settings.",
    )
