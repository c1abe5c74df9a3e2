"""What one `testcase` element says happened."""

from bot.formats.records import Outcome, clipped
from bot.formats.tests.junit.parser import RESULTS, Attributes, Child

_BY_ATTRIBUTE = {
    **dict.fromkeys(["disabled", "notrun", "skipped", "skip", "suppressed", "ignored"], "skipped"),
    **dict.fromkeys(["fail", "failed", "failure"], "failed"),
    "error": "error",
}


def outcome_of(case: Attributes, children: list[Child]) -> Outcome:
    if len(children) == 1 and children[0].tag == "skipped":
        return _described(_skip_status(children[0]), False, children)
    results = [child for child in children if child.tag in RESULTS]
    tags = {child.tag for child in children}
    if failures := [child for child in results if child.tag != "skipped"]:
        if any(_allows_failure(child) for child in results if child.tag == "skipped"):
            return _described("xfailed", False, failures)
        # Flank and Firebase Test Lab keep the failed tries of a test that passed in the end.
        if case.get("flaky", "").lower() == "true":
            return _described("passed", True, failures)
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


def _allows_failure(skip: Child) -> bool:
    """Catch2 and Node write a skip beside the failure."""
    return "!mayfail" in skip.attributes.get("message", "") or skip.attributes.get("type") == "todo"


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
