"""Files that no reader takes."""

import pytest

from tests.formats.sample_files import FILES, gaps, read, read_files
from tests.support.reports import junit, timings

LOOK_LIKE_RESULTS = {
    "jest.json": (FILES["jest.json"], "jest-junit"),
    "cut.json": (FILES["jest.json"][:500], "jest-junit"),
    "output.xml": ('<robot generator="Robot 7"><test name="Pays"/></robot>', "--xunit"),
    "cppunit.xml": ("<TestRun><FailedTests><Name>pays</Name></FailedTests></TestRun>", "JUnit"),
    "own.xml": ('<run><check name="pays" result="FAIL"/></run>', "JUnit"),
    "own.json": ({"tests": [{"name": "pays", "status": "fail"}]}, "JUnit"),
    "own.csv": ("test,result\npays,FAILED\n", "JUnit"),
    "timings.csv": ("model,latency_ms\nbert,12.5\n", "`csv:`"),
    "bench.json": ({"sort": {"mean": 1.5, "median": 1.4}}, '"unit"'),
    "google.csv": ('name,iterations,real_time\n"BM_Sort",10,1.5\n', "--benchmark_out_format=json"),
    "google.txt": ("Benchmark   Time   CPU   Iterations\nBM_Sort 5 ns 5 ns 9\n", "--benchmark_out"),
    "osu_bw.log": ("# Size  Bandwidth (MB/s)\n1   2.51\n2   5.07\n", "table of measurements"),
    "stream.txt": ("Function  Best Rate MB/s\nCopy:  9100.4\nAdd:  9800.1\n", '"unit"'),
    "load.out": ("Running 30s test\nRequests/sec:  8123.45\n", '"unit"'),
    "kernels.txt": ("gemm 4096 fp16   412.5 TFLOPS\n", '"unit"'),
    "bench.log": ("loading\n" * 500 + "sort: 12.5 ms\nscan: 3.1 ms\n", '"unit"'),
    "make.txt": ("Benchmark 1: make\n  Time (mean ± sd):  1.2 s\n", "--export-json"),
}
OTHER_FILES = {
    "coverage.xml": '<coverage><class name="test_a" result="failed"/></coverage>',
    "jacoco.xml": '<report name="shop"><class name="CartTest" missed="1"/></report>',
    "coverage.csv": "file,lines,time_ms\na.py,10,3\n",
    "test-results/.last-run.json": {"status": "failed", "failedTests": ["1a2b"]},
    "trace.json": {"traceEvents": [{"name": "bench", "time": 1, "duration": 2}]},
    "bench-machine.json": {"cpu": "EPYC", "time": 1767607200},
    "sizes.csv": "file,size (bytes)\napp.js,1234\n",
    "loss.csv": "step,loss\n1,0.123456\n",
    "app.manifest": '<?xml version="1.0"?><assembly xmlns="urn:x" manifestVersion="1.0"/>',
    "go-test.log": "=== RUN   TestA\n--- FAIL: TestA (0.00s)\nFAIL\nok  \tshop\t0.1s\n",
    "job.log": "npm install\n" * 500 + "TAP version 13\nok 1 - a\n",
    "build.txt": "ok\n1..5 of 9 targets\nok 200 from the cache\n",
    "server.txt": "INFO 01-05 10:15:00 [metrics.py:9] Avg prompt throughput: 12.5 tokens/s\n",
    "pip.txt": "Downloading a.whl (9 MB)\n   9.1/9.1 MB 41.5 MB/s eta 0:00:00\n" * 3,
    "ninja.txt": "FAILED: a.o\nFAILED: b.o\nchecking for gcc ... ok\n",
    "steps.txt": "configure: 120 ms\nlink: 950 ms\n",
    "lspci.txt": "Latency: 0, Cache Line Size: 64 bytes\n",
    "train.log": "throughput: 91.5 samples/s\n",
    "dnf.txt": " base repo 100% | 28.4 MiB/s | 3.3 MiB\n" * 4,
    "0_test.txt": "2026-01-05T10:15:00Z PASS: opens\n" * 4,
    "screenshot.png": b"\x89PNG\r\n\x1a\n",
}


@pytest.mark.parametrize("name", LOOK_LIKE_RESULTS)
def test_unread_results_are_a_gap_that_says_what_to_do(name):
    content, advice = LOOK_LIKE_RESULTS[name]
    contents = read_files({"pytest.xml": FILES["pytest.xml"], name: content})
    [gap] = contents.gaps
    assert (gap.file, contents.cases.height) == (name, 8)
    assert advice in gap.message and "`exclude_files`" in gap.message


def test_other_files_stay_notes():
    contents = read_files(OTHER_FILES)
    assert (gaps(contents), contents.has_results) == ("", False)
    assert [note.file for note in contents.notes] == list(OTHER_FILES)


def test_a_file_is_no_gap_once_its_results_are_read_from_another():
    assert not read("jest.json", "jest.xml").gaps
    assert not read("benchmarkdotnet.json", a__csv="Method,Job,Mean\nMd5,Default,310 ns\n").gaps
    titled = {"Hash-report.csv": "Method,Job,Mean\n'The old way',Default,310 ns\n"}
    assert read_files(titled).gaps
    assert not read_files(titled | {"Hash-report-full.json": FILES["benchmarkdotnet.json"]}).gaps


def test_a_summary_is_a_gap_only_if_no_test_shows_its_failures():
    summary = {"passed": 4, "failed": 2}
    assert not read("pytest.xml", summary__json=summary).gaps
    assert "count of failed tests" in gaps(read("go-bench.json", summary__json=summary))


@pytest.mark.parametrize(("status", "is_gap"), [("passed", False), ("failed", True)])
def test_the_same_names_hide_no_failure(status, is_gap):
    own = {"tests": [{"name": "TestAdd", "status": status}]}
    assert bool(read("go-bench.json", own__json=own).gaps) == is_gap


def test_printed_results_are_a_gap_unless_a_file_that_was_read_has_them():
    table = "Name (time in us)   Min   Max\ntest_sort   1.5   2.5\n"
    assert "--benchmark-json" in gaps(read_files({"out.txt": table} | timings(test_scan=1)))
    assert not read_files({"out.txt": table} | timings(test_sort=1)).gaps
    failed, passed = ({"out.txt": f"PASS: opens\n{word}: closes\n"} for word in ("FAIL", "PASS"))
    assert "printed test results" in gaps(read_files(passed))
    assert "printed test results" in gaps(read_files(failed | junit(add="pass")))
    assert not read_files(passed | junit(add="pass")).gaps
    assert not read_files(failed | junit(closes="fail")).gaps
