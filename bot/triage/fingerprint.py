"""Telling whether two failures are the same one."""

import hashlib
import re
from collections.abc import Iterable

from bot.triage.lines import clean

_MESSAGE_LINES = 3
_LONGEST_LINE = 400
_FEWEST_WORDS = 2
_VARYING = re.compile(
    r"""
      (?:/private)?(?:/tmp|/var/tmp|/var/folders|/dev/shm|[\\/]_?[Tt]emp)[\\/][^\s'":,)]*
    | (?<![\w.])/(?:[\w.@+-]+/){1,8}?(?:_work|work|workspace)/ | /__w/
    | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b | \b0x[0-9a-fA-F]+\b
    | (?<![A-Za-z0-9])(?=[a-f]*\d)[0-9a-f]{7,}(?![A-Za-z0-9])
    | \d{4}-\d\d-\d\d(?:[T\ ][\d:.,]+Z?)? | \b\d\d?:\d\d:\d\d(?:[.,]\d+)?
    | \b\d+(?:\.\d+)?\ ?(?:[mnµu]?s|secs?|seconds?|m|min|minutes?|h|[kKMGT]i?B|bytes)\b
    | \b\d+(?:\.\d+){3}(?::\d+)? | (?<=localhost):\d+
    | (?<![\w.])\d+\.\d+(?:e[-+]?\d+)?(?![\w.]) | \b\d+e[-+]?\d+ | \b\d+\ ?(?:/|of)\ ?\d+\b
    | \[\ *\d+%\] | \[gw\d+\] | ==\d+== | ^\#?\d+[).]?\ (?=\D)
    | (?<=[A-Za-z]):\d+(?::\d+)?\b | (?<=[A-Za-z])(?::\[\d+,\d+\]|\(\d+(?:,\d+)?\)(?=:))
    | (?i:\b(?:line|pid|process|port|shard|rank|attempt|worker|thread|seed|gpu|device)[\ =:\#-]*\d+)
    | \bat\ index\ \([\d,\ ]*\)
    """,
    re.VERBOSE,
)
# A message made of these alone says that something failed, and nothing of what.
_EMPTY_TALK = """
    a an the and or of in on at to for with was were is has have had been not no did does due
    error errors err fail fails failed failure failures failing fatal exception exceptions
    exit exited exiting code status returned return non zero nonzero process processes command
    completed finished script step job jobs build builds test tests testing suite suites run ran
    passed skipped total warning warnings some one more there unknown unexpected occurred
    assert assertion assertionerror runtimeerror true false none null expected got but actual
    make ninja npm stopped subcommand all see log logs above below details output check checks
    operation canceled cancelled aborted terminated killed signal timeout timed out after action
    something went wrong traceback most recent call last found previous child root
    segmentation fault core dumped sigsegv sigabrt sigkill sigterm received bin bash sh usr
"""
_EMPTY_WORDS = frozenset(_EMPTY_TALK.split())
_WORD = re.compile(r"[^\W\d]\w+")


def error_fingerprint(message: str) -> str:
    """Equal for one error in two runs; empty if the message could be about anything."""
    lines = message[:20_000].encode(errors="replace").splitlines()
    texts = [text for line in lines[:50] if (text := clean(line).text)]
    if texts and texts[0].startswith("Traceback"):
        texts = [clean(line).text for line in message[-5000:].encode(errors="replace").splitlines()]
        texts = [text for text in texts[1:] if text[:1].strip()][-_MESSAGE_LINES:]
    return fingerprint(texts[:_MESSAGE_LINES])


def fingerprint(lines: Iterable[str]) -> str:
    """Neither order nor repetition counts, since tests run in parallel and are retried."""
    steady = sorted({_steady(line) for line in set(lines)})
    if not any(map(_is_specific, steady)):
        return ""
    return _digest(steady)


def joint_fingerprint(fingerprints: Iterable[str]) -> str:
    """For several failures at once. It is only as specific as the vaguest of them."""
    distinct = sorted(set(fingerprints))
    if len(distinct) > 1 and all(distinct):
        return _digest(distinct)
    return distinct[0] if distinct else ""


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def _steady(line: str) -> str:
    return " ".join(_VARYING.sub("#", line.strip()[:_LONGEST_LINE]).split())


def _is_specific(line: str) -> bool:
    words = set(_WORD.findall(line.lower())) - _EMPTY_WORDS
    return len(words) >= _FEWEST_WORDS or any("_" in word or len(word) >= 9 for word in words)
