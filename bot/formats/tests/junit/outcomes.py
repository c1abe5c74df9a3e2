"""How one JUnit test went, by the elements inside it or by its attributes."""

from functools import lru_cache

from bot.formats.records import Case, Outcome, clipped, joined_failures

Attributes = dict[str, str]
# A tag, its attributes, and its text in pieces. A class would take four times as long to make.
Child = tuple[str, Attributes, list[str]]

_RETRIES = ("rerun", "flakyFailure", "flakyError", "rerunFailure", "rerunError")
_FAILURES = ("failure", "error")
CHILDREN = frozenset({*_FAILURES, "skipped", *_RETRIES})
_BY_ATTRIBUTE = {
    **dict.fromkeys(["disabled", "notrun", "skipped", "skip", "suppressed", "ignored"], "skipped"),
    **dict.fromkeys(["fail", "failed", "failure"], "failed"),
    "error": "error",
}
_XFAILS = ("pytest.xfail", "XFAIL")


def outcome_of(case: Case, children: list[Child]) -> Outcome:
    tag, attributes, parts = children[0]
    # A quarter of PyTorch's tests come this way.
    if tag == "skipped" and len(children) == 1:
        kind, message = attributes.get("type"), attributes.get("message")
        text = clipped("".join(parts).strip()) if parts else None
        status = "xfailed" if kind in _XFAILS else "skipped"
        return Outcome(status, False, kind, message and clipped(message), text or None)
    tags = {tag for tag, _, _ in children}
    skips = [child for child in children if child[0] == "skipped"]
    if failures := [child for child in children if child[0] in _FAILURES]:
        if any(_allows_failure(attributes) for _, attributes, _ in skips):
            return _described("xfailed", False, failures)
        # Flank and Firebase Test Lab keep the failed tries of a test that passed in the end.
        if case.get("flaky", "").lower() == "true":
            return _described("passed", True, failures)
        return _described("failed" if "failure" in tags else "error", False, failures)
    if skips:
        return _described(outcome_of(case, skips[:1]).status, False, skips)
    if tags & {"rerunFailure", "rerunError"}:
        return _described("failed" if "rerunFailure" in tags else "error", False, children)
    return _described("passed", True, children[:1])


@lru_cache(64)
def outcome_by_attribute(*values: str | None) -> Outcome | None:
    """Gives a result that GoogleTest or CTest writes with no element, in `status` or `result`."""
    for value in values:
        if value and (status := _BY_ATTRIBUTE.get(value.lower())):
            return Outcome(status, message=value)
    return None


def _allows_failure(skip: Attributes) -> bool:
    # Catch2 and Node write a skip beside the failure.
    return "!mayfail" in skip.get("message", "") or skip.get("type") == "todo"


def _described(status: str, flaky: bool, children: list[Child]) -> Outcome:
    _, first, _ = children[0]
    said = [(each.get("message") or "", "".join(parts).strip()) for _, each, parts in children]
    message, text = said[0]
    if len(said) > 1:
        failures = [own for own, child in zip(said, children, strict=True) if child[0] in _FAILURES]
        if len(failures) > 1:
            return Outcome(status, flaky, first.get("type"), *joined_failures(failures))
        messages, texts = (dict.fromkeys(filter(None, each)) for each in zip(*said, strict=True))
        message, text = "\n".join(messages), "\n\n".join(texts)
    message, text = clipped(message), clipped(text)
    return Outcome(status, flaky, first.get("type"), message or first.get("message"), text or None)
