import copy
import dataclasses
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.render.exports.data import v3_records
from tests.formats.benchmark_samples import GO, SAMPLES, TABLE, as_bytes, messages, read, read_all

JSON_SAMPLES = [name for name in SAMPLES if name.endswith(".json")]
AWKWARD = [None, True, 0, -1, 1e308, 5e-324, 10**400, math.nan, math.inf, "", "\ud800", "a\0", "7"]
AWKWARD += [[], {}, [[]], [{}], [None], [1e308, 1e308], {"\udc00": []}]
SPLINTERS = [b"\0", b'"', b",", b"\n", b"\r", b"\xff", b"9" * 400, b"9" * 5000, b"NaN", b"-", b"0"]
SPLINTERS += [b"e999", b"[" * 5000, b"\x1b[", b" ", b"\t", b"'", "²".encode(), "٣".encode(), b"/"]


def assert_sound(reading, name):
    assert reading.measurements or reading.versions or reading.gaps or reading.notes
    written = json.dumps(dataclasses.asdict(reading), allow_nan=False, ensure_ascii=False)
    assert b"\\u0000" not in written.encode()
    assert len({row.series for row in reading.measurements}) == len(reading.measurements)
    for row in reading.measurements:
        assert row.source == name and row.name
        assert row.status == "wrong" or (row.value is not None) == (row.status == "ok")


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def replaced(document, path, value):
    if not path:
        return value
    changed = copy.copy(document)
    changed[path[0]] = replaced(document[path[0]], path[1:], value)
    return changed


@pytest.mark.parametrize("name", [*JSON_SAMPLES, "converted.json"])
def test_any_value_in_any_field(name):
    document = SAMPLES.get(name) or v3_records(read(SAMPLES["helion.json"]).measurements[:2])
    for path in places(document):
        for value in AWKWARD:
            assert_sound(read(json.dumps(replaced(document, path, value)), name), name)


@settings(max_examples=600)
@given(st.sampled_from(list(SAMPLES)), st.data())
def test_any_damage_to_any_sample(name, data):
    content = as_bytes(SAMPLES[name])
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)))
        end = start + data.draw(st.integers(0, 20))
        splinter = data.draw(st.sampled_from(SPLINTERS) | st.binary(max_size=4))
        content = content[:start] + splinter + content[end:]
    assert_sound(read(content, name, TABLE), name)


def test_a_recognised_file_with_nothing_readable_is_a_gap():
    damaged = SAMPLES["conv.log"].replace(">>> conv", ">> conv").replace("mean time", 'mean" time')
    reading = read(damaged, "conv.log")
    assert messages(reading.gaps) == [
        "it looks like iree-boo-driver log, but holds no readable results"
    ]


@pytest.mark.parametrize("name", SAMPLES)
def test_no_line_alone_is_passed_over_in_silence(name):
    for line in as_bytes(SAMPLES[name]).splitlines():
        for content in (line, line + b"\n", line[: len(line) * 2 // 3] + b"\n"):
            assert_sound(read(content, name, TABLE), name)


def test_nesting_just_within_what_the_parser_takes():
    for depth in range(800, 1000, 3):
        text = json.dumps(SAMPLES["v3.json"]).replace('"heads": ', '"heads": ' + "[" * depth)
        text = text.replace("[4", "[4" + "]" * depth).replace("[8", "[8" + "]" * depth)
        assert_sound(read(text, "a.json"), "a.json")


@given(st.binary(), st.sampled_from(["a.json", "a.csv", "a.log", "version.txt", ""]))
def test_any_bytes(content, name):
    assert_sound(read(content, name, TABLE), name)


@pytest.mark.parametrize("name", JSON_SAMPLES)
def test_json_cut_anywhere_is_a_gap_with_no_results(name):
    whole = as_bytes(SAMPLES[name])
    for end in range(1, len(whole)):
        reading = read(whole[:end], name)
        last_line = whole[:end].rstrip().count(b"\n") + 1
        assert messages(reading.gaps) == [f"line {last_line}: the JSON is cut off"], whole[:end]
        assert not reading.measurements


@pytest.mark.parametrize("name", JSON_SAMPLES)
@pytest.mark.parametrize("position", [0, 3])
def test_log_text_in_json_is_a_gap_naming_its_line(name, position):
    lines = as_bytes(SAMPLES[name]).split(b"\n")
    lines.insert(position, b"warning: low memory")
    reading = read(b"\n".join(lines), name)
    expected = f"line {position + 1}: not valid JSON at 'warning: low memory'"
    assert messages(reading.gaps) == [expected] and not reading.measurements


@pytest.mark.parametrize("name", ["a.json", "a.CSV", "a.jsonl"])
def test_an_empty_file_is_a_gap(name):
    assert messages(read(" \n", name).gaps) == ["the file is empty"]


def test_other_files_are_only_notes():
    files = {
        "tsconfig.json": '{\n  // strict\n  "compilerOptions": {"strict": true}\n}',
        "package.json": {"name": "shop", "version": "1.0.0", "scripts": {"bench": "node b.js"}},
        "lint.json": [],
        "tokens.json": {"colour": {"red": {"value": "#f00"}}},
        "deep.json": "[" * 100_000 + "]" * 100_000,
        "build.log": '[1/2] cc a.c\n{"level": "info"}\n>>> print(1)\n',
        "empty.log": "",
        "README.md": GO,
        "plot.png": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
        "coverage.csv": "file,lines\na.py,10\n",
        "requirements.txt": "numpy>=2\ntorch==2.9.0\n",
    }
    reading = read_all(files)
    assert [note.file for note in reading.notes] == list(files)
    assert not (reading.gaps or reading.measurements or reading.versions)


def test_many_bad_records_make_few_gaps_and_spare_the_good_one():
    records = [{"name": "a", "unit": "s", "value": value} for value in [1, *["slow"] * 50]]
    reading = read(records)
    assert len(reading.measurements) == 1 and len(reading.gaps) == 3
    assert reading.gaps[0].message == "record 2: value is 'slow', not a number"
    assert reading.gaps[2].message.endswith("(and 47 more problems)")


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_survives_conversion_to_v3(name):
    rows = read(SAMPLES[name], name, TABLE).measurements
    assert rows
    for row in rows:
        # How many lines gave the samples is not part of a record.
        row.platform, row.rows = "mi300", 1
    records = v3_records(rows)
    assert read(json.dumps(records, allow_nan=False), name).measurements == rows
    for row, record in zip(rows, records, strict=True):
        assert bool(record["metric"]["benchmark_values"]) == (row.status == "ok")
