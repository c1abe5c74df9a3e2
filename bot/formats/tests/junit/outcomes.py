"""What one `testcase` element says happened."""

import re

from bot.formats.records import Outcome
from bot.formats.tests.junit.parser import RESULTS, Attributes, Child

# Both ends are kept: a traceback's cause is at one or the other.
_MAX_TEXT = 16_000
# pytest spells the escape character as "#x1B".
_COLOUR = re.compile(r"(?:\x1b|#x1B)\[[0-9;]{0,40}m")
_BY_ATTRIBUTE = {
    **dict.fromkeys(["disabled", "notrun", "skipped", "skip", "suppressed", "ignored"], "skipped"),
    **dict.fromkeys(["fail", "failed", "failure"], "failed"),
    "error": "error",
}


def outcome_of(children: list[Child]) -> Outcome:
    if len(children) == 1 and children[0].tag == "skipped":
        return _described(_skip_status(children[0]), False, children)
    results = [child for child in children if child.tag in RESULTS]
    tags = {child.tag for child in children}
    if failures := [child for child in results if child.tag != "skipped"]:
        # Catch2 marks a test that is allowed to fail with a skip beside the failure.
        if any(
            "!mayfail" in c.attributes.get("message", "") for c in results if c.tag == "skipped"
        ):
            return _described("xfailed", False, failures)
        return _described("failed" if "failure" in tags else "error", False, failures)
    if results:
        return _described(_skip_status(results[0]), False, results)
    if tags & {"rerunFailure", "rerunError"}:
        return _described("failed" if "rerunFailure" in tags else "error", False, children)
    return _described("passed", True, children[:1])


def outcome_by_attribute(case: Attributes) -> Outcome | None:
    """GoogleTest and CTest give some results with no child element."""
    for key in ("status", "result"):
        if status := _BY_ATTRIBUTE.get(case.get(key, "").lower()):
            return Outcome(status, message=case[key])
    return None


def clipped(text: str) -> str:
    if "[" in text:
        text = _COLOUR.sub("", text)
    if len(text) <= _MAX_TEXT:
        return text
    half = _MAX_TEXT // 2
    return f"{text[:half]}\n[{len(text) - _MAX_TEXT:,} characters left out]\n{text[-half:]}"


def _skip_status(skip: Child) -> str:
    return "xfailed" if skip.attributes.get("type") in ("pytest.xfail", "XFAIL") else "skipped"


def _described(status: str, flaky: bool, children: list[Child]) -> Outcome:
    _, attributes, parts = children[0]
    if len(children) == 1:
        message, text = attributes.get("message"), "".join(parts).strip()
    else:
        messages = dict.fromkeys(child.attributes.get("message") for child in children)
        texts = dict.fromkeys("".join(child.text).strip() for child in children)
        message, text = "\n".join(filter(None, messages)), "\n\n".join(filter(None, texts))
    kind = attributes.get("type")
    return Outcome(status, flaky, kind, message and clipped(message), clipped(text) or None)
