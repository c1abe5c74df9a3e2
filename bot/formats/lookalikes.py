"""Files that hold results in a form that no reader takes, and what to do about each."""

from dataclasses import dataclass
from typing import Literal

# Raise it with any change here, so that stored artifacts are read again.
VERSION = 3

Shape = Literal["xml", "json", "table", "text"]
_JUNIT = "have the tool write JUnit XML or CTRF"
_CUSTOM = 'write [{"name": ..., "unit": ..., "value": ...}] instead'
_VERDICT = "(?:pass|passed|fail|failed|failure)"
_RATE = "latency|throughput|speedup|[gt]flops|bandwidth|ops_?per_?sec"
_TIME = r"time|duration|elapsed|seconds|[mnu]s|mean|median|avg|hz|p9\d"


def _key(name: str) -> str:
    return rf'"(?:{name})"\s*:\s*"((?:[^"\\]|\\.)*)"'


def _figure(words: str) -> str:
    return rf'"(?:\w*_)?(?:{words})(?:_\w*)?"\s*:\s*\[?\s*\d'


def _attribute(element: str) -> str:
    return rf'<(?:{element})\b[^>]*?\sname="([^"]*)"'


@dataclass(frozen=True)
class Lookalike:
    what: str
    shape: Shape
    # All of them must be found.
    signs: tuple[str, ...]
    advice: str
    # Finds the names of its results, which show whether a file that was read has the same.
    # None for a mere summary.
    names: str | None
    of_tests: bool = True


LOOKALIKES = (
    Lookalike(
        "TestNG's report",
        "xml",
        ("<testng-results",),
        "upload its junitreports folder",
        r'<test-method\b(?:\s+(?:[a-hj-mo-z][\w-]*)="[^"]*")*\s+name="([^"]*)"',
    ),
    Lookalike(
        "Robot Framework's output",
        "xml",
        (r"<robot\s[^>]*generat",),
        "run it with --xunit FILE",
        _attribute("test"),
    ),
    Lookalike(
        "CTest's dashboard report",
        "xml",
        (r"<Site\s", "<Testing>"),
        "run ctest with --output-junit FILE",
        "<Name>([^<]*)<",
    ),
    Lookalike(
        "Boost.Test's report",
        "xml",
        (r"<Test(?:Log|Result)>\s*<TestSuite",),
        "run it with --log_format=JUNIT",
        _attribute("TestCase"),
    ),
    Lookalike(
        "doctest's report",
        "xml",
        (r"<doctest\s",),
        "run it with --reporters=junit",
        _attribute("TestCase"),
    ),
    Lookalike(
        "Qt Test's report",
        "xml",
        ("<TestFunction ",),
        "run it with -o FILE,junitxml",
        _attribute("TestFunction"),
    ),
    Lookalike(
        "CppUnit's or CUnit's report",
        "xml",
        ("<(?:FailedTests|SuccessfulTests|CUNIT_TEST_RUN_REPORT)",),
        _JUNIT,
        "<(?:Name|TEST_NAME)>([^<]*)<",
    ),
    Lookalike(
        "BenchmarkDotNet's XML",
        "xml",
        ("<BenchmarkDotNetCaption",),
        "run it with --exporters json",
        "<Method>([^<]*)<",
        of_tests=False,
    ),
    Lookalike(
        "test results",
        "xml",
        (
            r"(?i)<[\w:-]*(?:test|spec|scenario|case|check)",
            rf"(?i)(?:status|result|outcome|verdict)(?:=[\"']|>\s*){_VERDICT}\b"
            r'|<(?:failure|failed)[\s/>]|\s(?:passed|success)="(?:true|false)',
        ),
        _JUNIT,
        _attribute(r"(?i:[\w:-]*(?:test|case))"),
    ),
    Lookalike(
        "Jest's or Vitest's JSON",
        "json",
        ('"num(?:Total|Failed)Test(?:s|Suites)"',),
        "use jest-junit, or Vitest's --reporter=junit",
        _key("fullName"),
    ),
    Lookalike(
        "Mocha's JSON",
        "json",
        ('"stats"', '"passes"', '"(?:fullTitle|pending)"'),
        "run it with --reporter xunit",
        _key("fullTitle"),
    ),
    Lookalike(
        "pytest's JSON",
        "json",
        ('"nodeid"', '"outcome"'),
        "run pytest with --junitxml FILE",
        r'"nodeid"\s*:\s*"([^"]*::(?:[^"\\]|\\.)*)"',
    ),
    Lookalike(
        "GoogleTest's JSON",
        "json",
        ('"testsuites"', '"failures"'),
        "run it with --gtest_output=xml:FILE",
        _key("name"),
    ),
    Lookalike(
        "RSpec's JSON",
        "json",
        ('"examples"', '"full_description"'),
        "use rspec_junit_formatter",
        _key("full_description"),
    ),
    Lookalike(
        "Cucumber's JSON",
        "json",
        ('"elements"', '"keyword"', '"steps"'),
        "use its junit formatter",
        r'"name"\s*:\s*"([^"]*)"[^{}\[\]]*"type"\s*:\s*"scenario"',
    ),
    Lookalike(
        "Rust's test events",
        "json",
        (r'"type"\s*:\s*"suite"', '"event"'),
        "use cargo nextest's JUnit report",
        _key("name"),
    ),
    Lookalike(
        "Dart's test events",
        "json",
        ('"protocolVersion"', '"(?:testStart|allSuites)"'),
        "convert it with junitreport",
        _key("name"),
    ),
    Lookalike(
        "lit's JSON",
        "json",
        ('"__version__"', r'"code"\s*:\s*"X?(?:PASS|FAIL)'),
        "run lit with --xunit-xml-output FILE",
        _key("name"),
    ),
    Lookalike(
        "Catch2's JSON",
        "json",
        ('"catch2-version"',),
        "run it with --reporter xml",
        r'"test-info"\s*:\s*\{\s*' + _key("name"),
    ),
    Lookalike(
        "Allure's results",
        "json",
        ('"historyId"', '"status"', '"fullName"'),
        _JUNIT,
        _key("fullName"),
    ),
    Lookalike(
        "cargo-criterion's JSON",
        "json",
        ('"benchmark-complete"',),
        "upload what cargo bench prints",
        _key("id"),
        of_tests=False,
    ),
    Lookalike(
        "test results",
        "json",
        (
            rf'(?i)"(?:status|outcome|result|state|verdict)"\s*:\s*"{_VERDICT}"'
            r'|"(?:passed|pass)"\s*:\s*(?:true|false)',
            r'(?i)"(?:\w*name|title|test\w*|case|scenario|id)"\s*:\s*["{\[]',
            r"(?i)test|\bspecs?\b|scenario|suite|\bcases?\b|results",
        ),
        _JUNIT,
        _key("name|title|test"),
    ),
    Lookalike(
        "a count of failed tests",
        "json",
        (r'(?i)"(?:failed|failures)"\s*:\s*[1-9]', r'(?i)"(?:passed|passes|tests)"\s*:\s*\d'),
        _JUNIT,
        None,
    ),
    Lookalike(
        "benchmark results",
        "json",
        (
            rf"(?i){_figure(_RATE)}|{_figure(_TIME)}(?s:.*){_figure(_TIME)}",
            r"(?i)bench|\bperf|_perf|latency|throughput|ops_?per_?sec|http_req_duration",
        ),
        _CUSTOM,
        _key("name"),
        of_tests=False,
    ),
    Lookalike(
        "Google Benchmark's CSV",
        "table",
        ("name,iterations,real_time",),
        "run it with --benchmark_out_format=json",
        r'(?m)^"([^"/]*)',
        of_tests=False,
    ),
    Lookalike(
        "JMH's CSV",
        "table",
        ('"Benchmark","Mode","Threads"',),
        "run it with -rf json",
        r'(?m)^"([^":]*\.[^":]*)"',
        of_tests=False,
    ),
    Lookalike(
        "hyperfine's CSV",
        "table",
        ("command,mean,stddev",),
        "run it with --export-json FILE",
        r'\n"?([^,"\n]+)',
        of_tests=False,
    ),
    Lookalike(
        "BenchmarkDotNet's CSV",
        "table",
        ("Method[,;]Job[,;]|Target_Method",),
        "run it with --exporters json",
        r"\n([^,;\n]+)",
        of_tests=False,
    ),
    Lookalike(
        "a table of test results",
        "table",
        (
            r"(?i)\A.*(?:test|case|scenario|name)",
            r"(?i)\A.*(?:status|result|outcome|verdict)",
            rf'(?im)(?:^|[,;\t])\s*"?{_VERDICT}"?\s*(?:[,;\t]|$)',
        ),
        _JUNIT,
        r'\n"?([^,;\t"\n]+)',
    ),
    Lookalike(
        "a table of measurements",
        "table",
        (
            rf"(?i)\A.*(?:bench|perf|triton|{_RATE}|[gm]b/s|ops/s|[_(\[ ](?:ms|ns|us|µs)\b)",
            r'(?m)[,;\t][ "]*[\d.]+ ?\w{0,2}[ "]*(?:[,;\t]|\r?$)',
        ),
        "describe its columns under `csv:` in the config",
        r'\n"?([^,;\t"\n]+)',
        of_tests=False,
    ),
    Lookalike(
        "Google Benchmark's table",
        "text",
        (r"Benchmark +Time +CPU +Iterations",),
        "run it with --benchmark_out=FILE",
        r"(?m)([^\s/]+)\S* +[\d.]+ [mnu]?s +[\d.]+ [mnu]?s",
        of_tests=False,
    ),
    Lookalike(
        "JMH's table",
        "text",
        (r"Benchmark .* Mode +Cnt +Score",),
        "run it with -rf json",
        r"(\S+) .* (?:thrpt|avgt|sample|ss) ",
        of_tests=False,
    ),
    Lookalike(
        "BenchmarkDotNet's summary",
        "text",
        (r"BenchmarkDotNet[ =]v\d", r"\| *Method .*\| *Mean "),
        "run it with --exporters json",
        r"(?m)^\| *(\w+) .*\d [mnuμ]?s ",
        of_tests=False,
    ),
)
