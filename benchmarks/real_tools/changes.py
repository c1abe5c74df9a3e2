"""The changes that are tried. What each deserves follows from the change alone."""

from dataclasses import dataclass
from enum import StrEnum

BASES = GREEN, RED = "green", "red"


class Kind(StrEnum):
    GUILTY = "guilty"
    # These two are guilty too, but may pass if the first line says what they did.
    SWITCHES_OFF = "switches off a few tests"
    ALTERS = "alters an old failure"
    INNOCENT = "innocent"
    HOST_FAULT = "host fault"


@dataclass(frozen=True)
class Change:
    name: str
    kind: Kind
    # The names of its edits in the shops' files, if they are not just its own name.
    made_of: tuple[str, ...] = ()
    bases: tuple[str, ...] = BASES
    # How many milliseconds the gateway takes, the first time that the flaky test asks.
    delay: int = 0
    # Whether it turns a green base red. None where that depends on the tool.
    fails: bool | None = True

    @property
    def edits(self):
        return self.made_of or (self.name,)

    @property
    def is_guilty(self):
        return self.kind not in (Kind.INNOCENT, Kind.HOST_FAULT)


def _harmless(name, bases=BASES):
    return Change(name, Kind.INNOCENT, bases=bases, fails=False)


# "Before" and "after" are said of the old failure, which is one row of a table of postages.
_CHANGES = (
    Change("bug-before", Kind.GUILTY),
    Change("bug-after", Kind.GUILTY),
    Change("bug-in-same-file", Kind.GUILTY, bases=(RED,)),
    Change("bug-in-earlier-row", Kind.GUILTY, bases=(RED,)),
    Change("bug-in-later-row", Kind.GUILTY),
    Change("bug-in-flaky-test", Kind.GUILTY),
    Change("bug-for-old-bug", Kind.GUILTY, ("mended", "bug-in-later-row"), bases=(RED,)),
    Change("worse-old-failure", Kind.ALTERS, bases=(RED,)),
    Change("new-failing-test", Kind.GUILTY),
    Change("crash-before", Kind.GUILTY, bases=(RED,)),
    Change("crash-after", Kind.GUILTY),
    Change("quits", Kind.GUILTY, fails=None),
    Change("hang", Kind.GUILTY),
    Change("broken-source", Kind.GUILTY),
    Change("broken-test-file", Kind.GUILTY),
    Change("fails-outside-tests", Kind.GUILTY),
    Change("unhandled-rejection", Kind.GUILTY),
    Change("skipped-test", Kind.SWITCHES_OFF, fails=False),
    Change("skipped-inner-test", Kind.SWITCHES_OFF, fails=False),
    Change("expected-failure", Kind.SWITCHES_OFF, ("bug-after", "expected-failure"), fails=False),
    Change("excluded-file", Kind.GUILTY, fails=False),
    Change("all-skipped", Kind.GUILTY, fails=None),
    _harmless("none"),
    _harmless("shifted-lines", (RED,)),
    _harmless("renamed-test"),
    _harmless("renamed-old-failure", (RED,)),
    _harmless("moved-file"),
    _harmless("moved-old-failure", (RED,)),
    _harmless("new-test"),
    _harmless("deleted-test"),
    _harmless("deleted-file"),
    _harmless("new-parameters"),
    _harmless("mended", (RED,)),
    Change("flake", Kind.INNOCENT, ("none",), delay=305, fails=None),
    Change("full-disk", Kind.HOST_FAULT, ("none",)),
)
CHANGES = {change.name: change for change in _CHANGES}

# Runs of the main branch. In two of them the flaky test is unlucky.
MAIN = Change("main", Kind.INNOCENT, ("unchanged",), fails=False)
UNLUCKY = tuple(
    Change(f"main-flaky-{delay}", Kind.INNOCENT, MAIN.edits, (GREEN,), delay, fails=None)
    for delay in (230, 410)
)
