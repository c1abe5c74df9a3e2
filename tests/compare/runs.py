"""Small runs, and `paritybot compare` on them."""

from xml.sax.saxutils import escape, quoteattr

from tests.support import cli
from tests.support.reports import case, write

BUG = "ValueError: the scan dropped its last element"
OTHER = "MemoryError: scratch buffer overrun"
NO_GPU = '<skipped message="No GPU available"/>'
GOTESTSUM = (
    '<testsuites><testsuite name="example.org/scan"><properties>'
    '<property name="go.version" value="go1.24"/></properties>{}</testsuite></testsuites>'
)
UNCOLLECTED = (
    '<error message="collection failure">ImportError while importing test module.\n'
    "tests/test_3.py:2: in &lt;module&gt;\nE   ModuleNotFoundError: No module named 'gone'</error>"
)


def fails(message, text=""):
    return f"<failure message={quoteattr(message)}>{escape(text)}</failure>"


def close(elements, size):
    return fails(
        f"AssertionError: Tensor-likes are not close!\n\nMismatched elements: {elements} / 4096\n"
        f"Greatest absolute difference: {size} at index ({elements},)"
    )


def ran(outcomes=None, numbers=range(40), rest="pass"):
    """Ten to a file, in order. `outcomes` is by number."""
    return [
        case(f"test_{n}", (outcomes or {}).get(n, rest), classname=f"tests.test_{n // 10}")
        for n in numbers
    ]


def report(cases, writer="pytest"):
    return {"junit.xml": f'<testsuite name="{writer}">{"".join(cases)}</testsuite>'}


class Compared:
    def __init__(self, folder, base, head, history, flags):
        sides = [base, head, *history]
        paths = [
            write(folder / str(number), report(side) if isinstance(side, list) else side)
            for number, side in enumerate(sides)
        ]
        earlier = [word for path in paths[2:] for word in ("--history", path)]
        self._words = ["compare", *paths[:2], *earlier, *flags]
        done = cli.run(*self._words, "--format", "json")
        self.status, self.json, self.err = done.status, done.json, done.err
        self.lists = {name: len(rows) for name, rows in self.json["tests"].items() if rows}

    @property
    def text(self):
        return cli.run(*self._words, "--format", "markdown").out

    def reasons(self, name):
        return [test["reason"] for test in self.json["tests"][name]]


def go(**packages):
    """Each package's outcomes, by test."""
    cases = (
        case(name, outcome, classname=f"example.org/{package}")
        for package, tests in packages.items()
        for name, outcome in tests.items()
    )
    return {"junit.xml": GOTESTSUM.format("".join(cases))}
