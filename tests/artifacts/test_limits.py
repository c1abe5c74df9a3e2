"""Each limit through the command line: one named gap, and the good report beside it is read."""

import gzip
import io
import json
import tarfile
import tracemalloc
import zipfile

import pytest

from benchmarks import hostile_inputs as hostile
from benchmarks.hostile_inputs import GOOD, MIB, numbered, suite, tar_header, zipped
from bot.formats import source
from bot.formats.pytorch import log
from bot.formats.tests.junit import reader as junit
from tests.support.cli import run
from tests.support.reports import timings, write

END = bytes(1024)


@pytest.fixture
def read(tmp_path):
    def read(files, /, **limits):
        env = {f"PARITYBOT_MAX_{name.upper()}": str(value) for name, value in limits.items()}
        done = run(
            "read", write(tmp_path, {"good.xml": GOOD, **files}), "--format", "json", env=env
        )
        assert "good" in [test["name"] for test in done.json["tests"]]
        assert done.status == (3 if done.json["gaps"] else 0)
        return done.json

    return read


def only_gap(document):
    [gap] = document["gaps"]
    return f"{gap['file']}: {gap['message']}"


def names(document):
    return sorted(test["name"] for test in document["tests"])


def report(name):
    return suite(b'<testcase name="%s"/>' % name)


def tarred(name, data, form):
    member, buffer = tarfile.TarInfo(name), io.BytesIO()
    member.size = len(data)
    with tarfile.open(fileobj=buffer, mode="w:gz", format=form) as tar:
        tar.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


BAD = [
    ("a.txt", b"a" * 9000, {"file_bytes": "8KiB"}, "larger than the limit of 8,192 bytes"),
    ("a.zip", hostile.declaring(100, b"a" * MIB), {}, "damaged"),
    ("a.zip", hostile.declaring(2**32 - 2, GOOD), {}, "larger than the limit of 256 MiB"),
    ("a.zip", hostile.with_directory(50, b"a" * MIB), {}, "claim more bytes"),
    ("a.zip", hostile.with_directory(11), {"files": 10}, "more than 10 files"),
    ("a.zip", zipped({f"{n:60000}": b"" for n in range(19)}), {"files": 20}, "list of files"),
    ("a.zip", zipped({"b": zipped({"c": GOOD})}), {"archive_depth": 1}, "nested more than 1 deep"),
    ("a.gz", gzip.compress(GOOD)[:-9], {}, "cut off"),
    ("a.gz", gzip.compress(b"a" * 9000), {"inflated_bytes": 8000}, "past the limit of 8,000 bytes"),
    ("a.tar", tar_header("d", 0, tarfile.DIRTYPE) * 11 + END, {"files": 10}, "more than 10 files"),
    ("a.tar", tar_header("a") + tar_header("b", -512) + END, {}, "not what its header says"),
    ("a.tar", tar_header("a", 2**40) + END, {}, "not what its header says"),
    ("a.tar", tar_header("a"), {}, "no end mark"),
    ("a.tar", tar_header("a", 0, tarfile.GNUTYPE_SPARSE) + END, {}, "sparse"),
    ("a.xml", hostile.entities(), {}, "entities"),
    ("a.xml", suite(b"<a>" * 6 + b"</a>" * 6), {"xml_depth": 5}, "nested more than 5 deep"),
    ("a.xml", suite(b"<a/>" * 101), {"file_items": 100}, "limit of 100 tags"),
    ("a.xml", report(b"\x1b[0m" * 101), {"file_items": 100}, "limit of 100 colour codes"),
    ("a.json", b'{"benchmarks": [{"a":' + b"[" * 100_000, {}, "nested too deeply"),
    ("a.json", numbered(hostile.CUSTOM, 34), {"file_items": 100}, "limit of 100 JSON values"),
    ("a.json", numbered(hostile.CUSTOM, 30), {"measurements": 29}, "limit of 29 measurements"),
    ("a.json", json.dumps([{"name": "n" * 5000, "unit": "s", "value": 1}]), {}, "characters long"),
    ("a.csv", hostile.INDUCTOR + b"1,1,1,1,1\n" * 30, {"file_items": 100}, "limit of 100 cells"),
    ("a.csv", hostile.INDUCTOR + b"x\n" * 10_001, {}, "over 10,000 problems, from line 2"),
    ("a.txt", hostile.GO % 0 + b"\r" * 101, {"file_items": 100}, "limit of 100 lines"),
]


@pytest.mark.parametrize(("name", "data", "limits", "said"), BAD, ids=[bad[3] for bad in BAD])
def test_past_a_limit_comes_one_gap(read, name, data, limits, said):
    gap = only_gap(read({name: data}, **limits))
    assert said in gap
    assert all(f"(PARITYBOT_MAX_{limit.upper()})" in gap for limit in limits)


def test_what_is_exactly_at_its_limits_is_read(read):
    data = numbered(hostile.CUSTOM, 300)
    limits = {"file_bytes": len(data), "inflated_bytes": len(data) + len(GOOD), "files": 2}
    document = read({"a.json": data}, measurements=300, **limits)
    assert (len(document["measurements"]), document["gaps"]) == (300, [])


def test_a_bomb_is_not_inflated_past_the_limit(read):
    bomb = hostile.gzip_bomb(500)
    read({})
    tracemalloc.start()
    try:
        assert "a: not read: larger than" in only_gap(read({"a.gz": bomb}, file_bytes="1MiB"))
        assert tracemalloc.get_traced_memory()[1] < 100 * MIB
    finally:
        tracemalloc.stop()


def test_a_file_past_its_limit_leaves_the_budget_to_later_ones(read):
    files = {f"{n}.xml": b" " * 9 * MIB for n in "ab"}
    document = read(files, file_bytes="8MiB", inflated_bytes="4MiB")
    assert [gap["file"].rpartition("/")[2] for gap in document["gaps"]] == ["a.xml", "b.xml"]


def test_an_artifact_read_in_parts_has_one_gap_for_its_budget(tmp_path):
    write(tmp_path, {f"{n}.xml": report(b"t%d" % n) + b" " * 9 * MIB for n in range(3)})
    done = run("read", tmp_path, "--format", "json", env={"PARITYBOT_MAX_INFLATED_BYTES": "10MiB"})
    assert "inflates past the limit of 10 MiB" in only_gap(done.json)
    assert len(done.json["tests"]) == 1


def test_a_member_that_cannot_be_opened_costs_only_itself(read):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("first.xml", report(b"first"), zipfile.ZIP_BZIP2)
        archive.writestr("second.xml", report(b"second"))
    document = read({"a.zip": buffer.getvalue()})
    assert "first.xml: not read: it is compressed with bzip2" in only_gap(document)
    assert names(document) == ["good", "second"]


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
def test_long_names_in_a_tar_are_kept(read, form):
    name = f"{'é' * 60}/{'b' * 60}.xml"
    assert f"a.tar/{name}: the file is empty" in only_gap(
        read({"a.tar.gz": tarred(name, b"", form)})
    )


def test_joined_and_padded_gzips_are_read_whole(read):
    whole = report(b"joined")
    document = read({"a.xml.gz": gzip.compress(whole[:9]) + gzip.compress(whole[9:]) + bytes(99)})
    assert (names(document), document["gaps"]) == (["good", "joined"], [])


def test_a_log_of_endless_events_is_a_gap_and_blames_no_test(read, monkeypatch):
    monkeypatch.setattr(log, "_MOST_STEPS", 1000)
    document = read({"a.txt": numbered(hostile.STARTED, 100)})
    assert "too many starts" in only_gap(document) and names(document) == ["good"]


@pytest.mark.parametrize(
    ("module", "reader", "name", "data"),
    [
        (junit, "parse", "bad.xml", report(b"bad")),
        (log, "read_pytorch_log", "bad.txt", hostile.STARTED % 0),
        (source, "decode", "bad.json", hostile.CUSTOM % 0),
    ],
)
def test_a_bug_in_a_reader_costs_one_file(read, monkeypatch, module, reader, name, data):
    real = getattr(module, reader)

    def buggy(given, *rest):
        if given == data:
            raise KeyError("a secret")
        return real(given, *rest)

    monkeypatch.setattr(module, reader, buggy)
    document = read({name: data, **timings(sort=0.2)})
    assert f"{name}: not read: paritybot's reader failed on it (KeyError)" in only_gap(document)
    assert len(document["measurements"]) == 1


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (hostile.aliases(), "once aliases are expanded"),
        (b"a: &a " + b"x" * 100_000 + b"\nb: [" + b"*a," * 100 + b"]", "once aliases are expanded"),
        (b"a: &a [*a]", "nested more than 20 deep"),
        (b"[" * 100_000, "nested more than 20 deep"),
        (b"#" * 300_000, "larger than"),
    ],
    ids=["aliases", "long alias", "loop", "deep", "large"],
)
def test_a_config_past_a_limit_is_refused(tmp_path, config, said):
    done = run("config", "check", write(tmp_path, {"a.yml": config}) / "a.yml")
    assert (done.status, said in done.err) == (2, True), done.err


@pytest.mark.parametrize("name", ["BYTES", "DEPTH", "NODES"])
def test_the_limits_on_a_config_can_be_set(tmp_path, name):
    file = write(tmp_path, {"a.yml": "suites: {unit: {artifact: a}}"}) / "a.yml"
    assert run("config", "check", file).status == 0
    assert run("config", "check", file, env={f"PARITYBOT_MAX_YAML_{name}": "2"}).status == 2


def test_legal_references_are_no_repairs(read):
    legal = b"&#10;&#x0A;&#246;&#x6771;&#128512;" * 30
    document = read({"a.xml": report(b"\x1b[0m&#27;&#xD800;a" + legal)}, file_items=100)
    assert (names(document), document["gaps"]) == (["a" + "\n\nö東😀" * 30, "good"], [])
