"""`/parity` and `/parity help`."""

from bot.model.tasks import PREFIX
from bot.render.document import Code, Paragraph, Table, Text
from bot.tasks.commands.invocation import Answer, Invocation
from bot.tasks.commands.parse import VERBS


def look_again(invocation: Invocation) -> Answer:
    return Answer([Paragraph("Looking again; the checks and the comment will follow.")], True)


def show_help(invocation: Invocation) -> Answer:
    rows: list[list[Text]] = [
        [
            Code(f"{PREFIX} {verb.usage}".strip()),
            verb.job,
            "write access" if verb.needs_write else "author or write access",
        ]
        for verb in VERBS.values()
        if not verb.button_only
    ]
    return Answer([Table(["Command", "What it does", "Who"], rows)])
