"""Small reports for tests to upload or write to disk."""

import json
from xml.sax.saxutils import quoteattr

_CHILDREN = {
    "pass": "",
    "fail": '<failure message="AssertionError: totals differ in {name}">trace</failure>',
    "error": '<error message="OSError: no device"/>',
    "skip": '<skipped message="needs two devices"/>',
    "xfail": '<skipped type="pytest.xfail"/>',
    "flaky": '<rerun message="TimeoutError: slow start"/>',
}


def case(name, outcome="pass", **attributes):
    """`outcome` is one of the words above, or the XML of the children."""
    children = _CHILDREN[outcome].format(name=name) if outcome in _CHILDREN else outcome
    given = {"classname": "Cart", "name": name, "time": "0.1", **attributes}
    listed = " ".join(f"{key}={quoteattr(value)}" for key, value in given.items())
    return f"<testcase {listed}>{children}</testcase>"


def suite(*cases):
    return f'<testsuites><testsuite name="shop">{"".join(cases)}</testsuite></testsuites>'


def junit(**outcomes):
    """An artifact's files: junit(add="pass", pay="fail")."""
    return {"junit.xml": suite(*(case(name, outcome) for name, outcome in outcomes.items()))}


def timings(**seconds):
    """An artifact's files, as pytest-benchmark writes them: timings(sort=0.2)."""
    rows = [{"name": n, "fullname": n, "stats": {"median": s}} for n, s in seconds.items()]
    return {"bench.json": json.dumps({"machine_info": {}, "benchmarks": rows})}


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder
