"""Reading one JUnit report, against two other readers and against expat alone.

    pip install junitparser test-results-parser
    python -m benchmarks.peers [--tests 200000]

Each gives every test's name and result. The time is the least CPU time of three tries.
"""

import argparse
import gc
import time
from xml.parsers import expat

import junitparser
import test_results_parser

from benchmarks.mixed_project import junit_files
from bot.formats.contents import ReadOptions, read_contents
from bot.formats.source import File


def bare(data):
    parser, rows = expat.ParserCreate(), []
    parser.StartElementHandler = lambda tag, attributes: rows.append(attributes)
    parser.Parse(data, True)
    return [row["name"] for row in rows if "classname" in row]


def with_junitparser(data):
    report = junitparser.JUnitXml.fromstring(data)
    return [(case.name, case.result) for suite in report for case in suite]


READERS = {
    "paritybot": lambda data: read_contents([File("junit.xml", data)], ReadOptions()).cases,
    "expat alone": bare,
    "junitparser": with_junitparser,
    "Codecov's test-results-parser": lambda data: [
        (run.name, run.outcome) for run in test_results_parser.parse_junit_xml(data).testruns
    ],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tests", type=int, default=200_000)
    tests = parser.parse_args().tests
    [report] = junit_files(tests, "cuda", per_file=tests).values()
    data, seconds = f"<testsuites>{report}</testsuites>".encode(), {name: [] for name in READERS}
    gc.disable()
    for name, read in [*READERS.items()] * 3:
        began = time.process_time()
        assert len(read(data)) == tests, name
        seconds[name].append(time.process_time() - began)
    for name, own in seconds.items():
        print(f"{name}: {min(own):.2f} s, {min(own) / min(seconds['paritybot']):.2f} of ours")


if __name__ == "__main__":
    main()
