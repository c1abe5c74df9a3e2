"""Another App's failed check run, judged from its own Markdown."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from bot.model.diagnosis import Diagnosis
from bot.model.masking import mask
from bot.triage.fingerprints import joint_fingerprint
from bot.triage.logs import diagnose

if TYPE_CHECKING:
    from bot.config.schema import TriageRule

_MOST_STAGES = 8
_STAGE_HEADING = re.compile(r"^### `(.+)`[ \t\r]*$", re.MULTILINE)
_STAGE_IN_TITLE = re.compile(r"(.{1,300}?): (?:error|warning) in '")
_FENCE = re.compile(r"\s*(?:```|~~~)")
_MARKUP = re.compile(
    r"</?(?:details|summary|pre|code|p|b|br|ul|li|table|tr|td|th|a|img)\b[^<>]{0,500}>"
    r"|\*\*|`|^\s*(?:#{1,6}|[*-]) | - \[logs\]\(\S{0,500}\)|(?<=\])\(http\S{0,500}\)"
)
_FRAMING = re.compile(
    r"(?:Error|Warning) in \S+ step|Build log|Output truncated|.*\(\d.{0,20}\)\*$"
)


def diagnose_check(
    title: str, summary: str, text: str, rules: Sequence[TriageRule] = ()
) -> Diagnosis:
    """Gives a check's diagnosis.

    Jenkins's title names only the last error, so stages come from the summary.
    """
    parts = _STAGE_HEADING.split(summary)
    stages = list(zip(parts[1::2], parts[2::2], strict=True))
    # A stage that only warned did not fail the build, unless no other did.
    stages = [s for s in stages if not s[1].lstrip().startswith("Warning in")] or stages
    if not stages:
        named = _STAGE_IN_TITLE.match(title)
        body = f"{summary}\n{text}".strip()
        stages = [(named[1] if named else "", body or title)]
    found = [
        diagnose(_as_log(body), step=stage, failed=True, rules=rules)
        for stage, body in stages[:_MOST_STAGES]
    ]
    causes = [diagnosis for diagnosis in found if not diagnosis.knock_on] or found
    # One stage's excuse does not cover another's failure.
    chosen = next((each for each in causes if each.cause != "infrastructure"), causes[0])
    others = [stage for stage, _ in stages if mask(stage) != chosen.step][:_MOST_STAGES]
    notes = [mask(f"Also failed: {', '.join(others)}")[:500]] if len(stages) > 1 and others else []
    prints = [each.fingerprint for each in causes] if len(stages) <= _MOST_STAGES else []
    return replace(
        chosen, line=None, notes=(*chosen.notes, *notes), fingerprint=joint_fingerprint(prints)
    )


def _as_log(markdown: str) -> bytes:
    lines = []
    fenced = False
    for line in markdown.splitlines():
        if _FENCE.match(line):
            fenced = not fenced
            continue
        text = line if fenced else html.unescape(_MARKUP.sub("", line))
        if fenced or not _FRAMING.match(text):
            lines.append(text)
    return "\n".join(lines).encode(errors="replace")
