"""What one `testcase` element says happened."""

from collections.abc import Iterable
from functools import partial

from bot.formats.records import Cases, Outcome, clipped
from bot.formats.tests.junit.document import Attributes, Child, Document

_BY_ATTRIBUTE = {
    **dict.fromkeys(["disabled", "notrun", "skipped", "skip", "suppressed", "ignored"], "skipped"),
    **dict.fromkeys(["fail", "failed", "failure"], "failed"),
    "error": "error",
}
_XFAILS = ("pytest.xfail", "XFAIL")
# What `Outcome(...)` does, without its call in Python.
_outcome = partial(tuple.__new__, Outcome)


def outcomes_in(document: Document) -> dict[int, Outcome]:
    """By position, in order."""
    cases, children = document.cases, document.children
    others = {at: _outcome_of(cases, at, own) for at, own in children.items()}
    return dict(sorted((document.skips | others).items())) if others else dict(document.skips)


def skip_outcome(kind: str | None, message: str | None, text: str | None) -> Outcome:
    """A quarter of PyTorch's tests come this way."""
    status = "xfailed" if kind in _XFAILS else "skipped"
    text = text and clipped(text.strip())
    return _outcome((status, False, kind, message and clipped(message), text or None))


def _outcome_of(cases: Cases, position: int, children: list[Child]) -> Outcome:
    tag, attributes, parts = children[0]
    if tag == "skipped" and len(children) == 1:
        return skip_outcome(attributes.get("type"), attributes.get("message"), "".join(parts))
    tags = {tag for tag, _, _ in children}
    skips = [child for child in children if child[0] == "skipped"]
    if failures := [child for child in children if child[0] in ("failure", "error")]:
        if any(_allows_failure(attributes) for _, attributes, _ in skips):
            return _described("xfailed", False, failures)
        # Flank and Firebase Test Lab keep the failed tries of a test that passed in the end.
        if (cases.column("flaky")[position] or "").lower() == "true":
            return _described("passed", True, failures)
        return _described("failed" if "failure" in tags else "error", False, failures)
    if skips:
        return _described(_outcome_of(cases, position, skips[:1]).status, False, skips)
    if tags & {"rerunFailure", "rerunError"}:
        return _described("failed" if "rerunFailure" in tags else "error", False, children)
    return _described("passed", True, children[:1])


def outcome_by_attribute(values: Iterable[str | None]) -> Outcome | None:
    """GoogleTest and CTest give some results with no child element, in `status` or `result`."""
    for value in values:
        if value and (status := _BY_ATTRIBUTE.get(value.lower())):
            return Outcome(status, message=value)
    return None


def _allows_failure(skip: Attributes) -> bool:
    """Catch2 and Node write a skip beside the failure."""
    return "!mayfail" in skip.get("message", "") or skip.get("type") == "todo"


def _described(status: str, flaky: bool, children: list[Child]) -> Outcome:
    _, first, _ = children[0]
    messages = dict.fromkeys(attributes.get("message") for _, attributes, _ in children)
    texts = dict.fromkeys("".join(parts).strip() for _, _, parts in children)
    message = "\n".join(filter(None, messages)) if children[1:] else first.get("message")
    text = clipped("\n\n".join(filter(None, texts)))
    return Outcome(status, flaky, first.get("type"), message and clipped(message), text or None)
