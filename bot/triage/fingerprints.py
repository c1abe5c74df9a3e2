"""Digests of errors. They are coarse, and only find the failures that are worth comparing."""

import hashlib
import re
import zlib
from collections.abc import Iterable, Sequence

from bot.model.volatile import IN_A_LOG
from bot.triage.lines import clean

_LONGEST_LINE = 400
# Less than a diagnosis keeps of a line.
_CHECKED = 150
_NUMBER = re.compile(r"/tmp\S*|\b(?:0x)?[0-9a-f]*\d[0-9a-f]*|\d+")
_MESSAGE_LINES = 3
_FEWEST_WORDS = 2
# Nothing volatile begins before the last word of this.
_PLAIN_START = re.compile(rf"[^\d/\\(]{{1,{_LONGEST_LINE}}}")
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
    """Gives a message's fingerprint, which is empty if the message could be about anything."""
    lines = message[:20_000].encode(errors="replace").splitlines()
    texts = [text for line in lines[:50] if (text := clean(line).text)]
    if texts and texts[0].startswith("Traceback"):
        texts = [clean(line).text for line in message[-5000:].encode(errors="replace").splitlines()]
        texts = [text for text in texts[1:] if text[:1].strip()][-_MESSAGE_LINES:]
    return fingerprint(texts[:_MESSAGE_LINES])


def is_specific(lines: Sequence[str]) -> bool:
    """Tells whether an error's first lines say more than that something failed."""
    for line in lines[:_MESSAGE_LINES]:
        # Most errors say enough before anything that would have to be taken out.
        start = _PLAIN_START.match(line)
        if start and _are_specific(_WORD.findall(start[0].lower())[:-1]):
            return True
        # Words that stand by themselves count, even beside a number.
        if _is_specific(" ".join(filter(str.isalpha, line.split()))):
            return True
    return any(map(_is_specific, map(stable_line, lines[:_MESSAGE_LINES])))


def fingerprint(lines: Iterable[str]) -> str:
    """Gives a digest of the lines. Order and repeats do not count, since tests run in parallel."""
    stable = sorted({stable_line(line) for line in set(lines)})
    if not any(map(_is_specific, stable)):
        return ""
    return _digest(stable)


def joint_fingerprint(fingerprints: Iterable[str]) -> str:
    """Gives one fingerprint for several. It is only as specific as the vaguest of them."""
    distinct = sorted(set(fingerprints))
    if len(distinct) > 1 and all(distinct):
        return _digest(distinct)
    return distinct[0] if distinct else ""


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def stable_line(line: str) -> str:
    return " ".join(IN_A_LOG.sub("#", line.strip()[:_LONGEST_LINE]).split())


def _is_specific(line: str) -> bool:
    return _are_specific(_WORD.findall(line.lower()))


def _are_specific(said: Iterable[str]) -> bool:
    words = set(said) - _EMPTY_WORDS
    return len(words) >= _FEWEST_WORDS or any("_" in word or len(word) >= 9 for word in words)


def line_checksum(line: str) -> int:
    """Gives a number that is the same for two lines that differ only in their numbers."""
    return zlib.crc32(
        _NUMBER.sub("#", line.strip()[:_LONGEST_LINE])[:_CHECKED].encode(errors="replace")
    )
