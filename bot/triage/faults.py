"""Whether a test's own error is a fault of the machine or the network."""

import re
from typing import Literal

from bot.triage.rules import causes

_OF_THE_HOST = ("disk", "gpu host", "no gpu")
_OF_THE_NETWORK = re.compile(
    r"too many requests|rate.?limit|name or service not known|name ?resolution|getaddrinfo"
    r"|could not resolve|no such host|unknownhost|\bENOTFOUND\b|\bEAI_AGAIN\b|failed to download"
    r"|\b(403|429|50[0234]) (client|server) error|http ?error:? (403|429|50[0234])"
    r"|max retries exceeded with url|urlopen error",
    re.IGNORECASE,
)
_ON_THIS_MACHINE = re.compile(r"localhost|127\.0\.0\.1|\[::1\]|mock", re.IGNORECASE)
# An assertion may quote any error that it expected, or did not.
_ASSERTION = re.compile(
    r"assert|\bexpect(ed|s)?\b|\bwant\b|did not raise|does not match|Error Trace", re.IGNORECASE
)
_OWN_LINES = 3


def fault_in(
    error: str, kind: str | None = None, framework: str | None = None
) -> Literal["host", "network"] | None:
    """`kind` is the exception's type, where the report gives it apart."""
    lines = error.splitlines()
    if any(map(_ASSERTION.search, [kind or "", *lines[:_OWN_LINES]])):
        return None
    own = lines[:_OWN_LINES]
    # A Go test's own error follows its log. CTest gives only output, where it may be on any line.
    if framework in ("go", "ctest") and not _ASSERTION.search(error):
        own = lines if framework == "ctest" else own + lines[-1:]
    categories = {rule.category for line in own for rule in causes().matching(line)}
    if not categories.isdisjoint(_OF_THE_HOST):
        return "host"
    return "network" if any(map(names_a_server_fault, own)) else None


def names_a_server_fault(line: str) -> bool:
    """A rate limit, a name look-up or a refused download. It excuses no failed test."""
    doubtful = _ASSERTION.search(line) or _ON_THIS_MACHINE.search(line)
    return bool(_OF_THE_NETWORK.search(line)) and not doubtful
