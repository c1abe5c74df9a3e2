"""Whether an error is the machine's or the network's, and says nothing of the code."""

import re
from itertools import chain
from typing import Literal

from bot.triage.failures import parts_of
from bot.triage.rules import cause_rules, causes

_OF_THE_GPU = {"gpu host", "no gpu"}
_OF_THE_HOST = {"disk", *_OF_THE_GPU}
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
# An assertion of this kind only checks that a call or a probe went well.
_STATUS_CHECK = re.compile(
    r"(?im)[a-z_]success\b|^0$|== ?0\b|\b0 ?[=!]=|!= ?0\b|return_?code"
    r"|unexpected error|not.to.?throw"
)
_QUOTES_WHAT_IT_EXPECTS = re.compile(
    r"""(?i)["'] (not )?(found )?in |contain|\bmatch|did not raise|substr|\bwant\b|^\w+$"""
)
_QUOTES = re.compile(r"""(?i)["']|expect""")
# Both CUDA and HIP give 100 for "no device".
_NO_DEVICE = re.compile(
    r"(?s)(?=.*\b(hip|cuda)Success\b).*(Which is: 100$|\b100 == 0\b|(hip|cuda)ErrorNoDevice\b.*=)"
    r"|assert (False|0 >=? \d)\n.*\bcuda\b.*(is_available|device_count)",
    re.MULTILINE,
)

Fault = Literal["host", "network"]


def fault_in(error: str, kind: str | None = None) -> Fault | None:
    """Tells whether the machine or the network failed. `kind` is the exception's type, if known."""
    faults = {_fault_in(part.lines, kind or "") for part in parts_of(error)}
    return "host" if "host" in faults else "network" if faults == {"network"} else None


def fault_signs() -> str:
    """Gives a pattern that finds, in a whole column at once, the errors that may be faults."""
    own = (rule.patterns for rule in cause_rules() if rule.category in _OF_THE_HOST)
    others = _OF_THE_NETWORK.pattern, "(hip|cuda)Success|is_available|device_count"
    # Word boundaries are slow, and only narrow what is found.
    return "(?i)" + "|".join(chain(*own, others)).replace(r"\b", "")


def _fault_in(error: str, kind: str) -> Fault | None:
    lines, of_the_host = error.splitlines(), _OF_THE_HOST
    if _NO_DEVICE.match(error):
        return "host"
    asserts = any(map(_ASSERTION.search, [kind, *lines[:_OWN_LINES]]))
    if asserts:
        lines = [line for line in lines if not _QUOTES_WHAT_IT_EXPECTS.search(line)]
        if not _STATUS_CHECK.search(error):
            lines, of_the_host = [line for line in lines if not _QUOTES.search(line)], _OF_THE_GPU
        lines = [_ASSERTION.sub("", line) for line in lines]
    elif _ASSERTION.search(error):
        lines = lines[:_OWN_LINES]
    if any(rule.category in of_the_host for line in lines for rule in causes().matching(line)):
        return "host"
    return "network" if not asserts and any(map(names_a_server_fault, lines)) else None


def names_a_server_fault(line: str) -> bool:
    """Tells whether it is a rate limit, a name look-up or a refused download, which excuse none."""
    doubtful = _ASSERTION.search(line) or _ON_THIS_MACHINE.search(line)
    return bool(_OF_THE_NETWORK.search(line)) and not doubtful
