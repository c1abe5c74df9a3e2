"""Breakages as news: for the culprit, the operator's webhook and the tracking issue."""

from collections.abc import Sequence
from typing import Literal

from bot.model.breakages import Breakage
from bot.model.notices import and_more
from bot.render.document import (
    Block,
    Code,
    Details,
    Heading,
    Link,
    Paragraph,
    Text,
    counted,
    joined,
)
from bot.render.sections import breakages as words
from bot.render.writers.markdown import fitted
from bot.render.writers.plain import chat_line

News = Literal["confirmed", "ended", "withdrawn"]

CULPRIT_MARKER = "<!-- paritybot culprit -->"
_CHAT_ROWS, _ROWS, _COMMENT_BYTES = 8, 20, 60_000


def chat_text(news: News, breakages: Sequence[Breakage], repo_url: str) -> str:
    """Gives a chat message about breakages that are all of one suite and branch."""
    first, count = breakages[0], counted(len(breakages), "breakage")
    title = {
        "confirmed": f"❌ {count} confirmed",
        "ended": f"✅ {count} closed",
        "withdrawn": f"⚪ {count} withdrawn, since later runs do not bear it out,",
    }[news]
    lines: list[Text] = [
        [f"{title} in {first.repo}, on ", Code(first.branch, 60), ", suite ", Code(first.suite)]
    ]
    for each in breakages[:_CHAT_ROWS]:
        details: list[Text] = [words.ending_of(each)]
        if news == "confirmed":
            details = [words.symptom(each), words.span_of(each), words.cause(each, repo_url)]
        lines.append(["• ", *joined([words.what_broke(each), *details])])
    lines.append(and_more(len(breakages) - _CHAT_ROWS).lstrip())
    return "\n".join(map(chat_line, filter(None, lines)))


def culprit_comment(breakages: Sequence[Breakage]) -> str:
    standing = [each for each in breakages if not each.ending]
    blocks: list[Block] = [Heading("⚪ Nothing to do: later runs do not blame this pull request")]
    if standing:
        what = f": {words.counts(standing)}"
        blocks = [
            Heading(["❌ This pull request broke ", Code(standing[0].branch, 60), what]),
            Paragraph("Please mend it or revert it. Each of these has failed more than once."),
        ]
    elif breakages:
        blocks = [Heading("✅ Nothing to do: what this pull request broke is no longer open")]
    if breakages:
        blocks.append(words.breakage_table(breakages, endings=True))
    repeats = map(_repeat, standing)
    if links := [Link("this run", url) for url in dict.fromkeys(repeats) if url]:
        blocks.append(Paragraph(["Confirmed by ", *joined(links[:_CHAT_ROWS], ", "), "."]))
    return f"{fitted(blocks, _ROWS, _COMMENT_BYTES)}\n\n{CULPRIT_MARKER}"


def issue_parts(breakages: Sequence[Breakage], room: int) -> tuple[str, str]:
    """Gives what goes before and after a tracking issue's latest report. `room` is for both."""
    standing = [each for each in breakages if not each.ending]
    ended = [each for each in reversed(breakages) if each.ending]
    lead: list[Block] = []
    if standing:
        count = counted(len(standing), "breakage is", "breakages are")
        branch, what = Code(standing[0].branch, 60), f": {words.counts(standing)}"
        lead = [Heading([f"❌ {count} open on ", branch, what]), words.breakage_table(standing)]
    tail = [Details("Recently closed", [words.breakage_table(ended, endings=True)])]
    return (
        fitted(lead, _ROWS, room * 2 // 3) if standing else "",
        fitted(tail, _ROWS, room // 3) if ended else "",
    )


def _repeat(breakage: Breakage) -> str:
    if breakage.bisection:
        return breakage.bisection.url
    return breakage.confirmed_by.url if breakage.confirmed_by else ""
