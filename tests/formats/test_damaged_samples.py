"""Every sample, cut off and damaged at places that a seed picks."""

import json
import random

import pytest

from tests.formats.sample_files import FILES, read_files, statuses
from tests.formats.test_benchmark_bad_input import AWKWARD, SPLINTERS, places, replaced

# A list of units, and a report that no reader takes.
READ = [name for name in FILES if name not in ("asv-benchmarks.json", "jest.json")]
DOCUMENTS = [name for name in READ if name.endswith(".json") and not name.startswith("go")]


def found(contents):
    tests = {(name, status) for name, status in statuses(contents.cases).items()}
    return tests | {(row.series, row.value) for row in contents.measurements}


def failures(contents):
    return {
        name for name, status in statuses(contents.cases).items() if status in ("failed", "error")
    }


@pytest.mark.parametrize("name", READ)
def test_a_cut_file_is_a_gap_or_has_lost_nothing(name):
    data, pick = FILES[name], random.Random(name)
    whole = read_files({name: data})
    assert whole.has_results
    # Where a log or a table may have ended, nothing shows that more was to come.
    if name.endswith((".csv", ".txt")) or name.startswith("go"):
        start = data.find(b"iterations") + 20 if name.endswith(".txt") else data.index(b"\n") + 20
        ends = [end for end in range(start, len(data)) if b"\n" not in data[end - 1 : end + 14]]
    elif name.endswith(".tap"):
        ends = [end for end in range(1, len(data)) if data[end - 1 : end] == b"\n"]
    else:
        ends = list(range(1, len(data)))
    for end in pick.choices(ends, k=12):
        cut = read_files({name: data[:end]})
        is_whole = (failures(cut), len(found(cut))) == (failures(whole), len(found(whole)))
        assert cut.gaps or is_whole, data[:end]


@pytest.mark.parametrize("name", READ)
def test_damage_breaks_no_reader_and_no_other_file(name):
    data, pick, damaged = FILES[name], random.Random(name), {}
    for number in range(30):
        start = pick.randrange(len(data))
        junk, length = pick.choice(SPLINTERS), pick.randrange(20)
        damaged[f"{number}/a/{name}"] = data[:start] + junk + data[start + length :]
    contents = read_files(damaged | {f"whole/a/{name}": data})
    sources = {*contents.cases["source"], *(row.source for row in contents.measurements)}
    assert f"whole/a/{name}" in sources
    assert sources | {notice.file for notice in (*contents.gaps, *contents.notes)} >= set(damaged)


@pytest.mark.parametrize("name", DOCUMENTS)
def test_any_value_in_any_field(name):
    document, pick = json.loads(FILES[name]), random.Random(name)
    paths = list(places(document))
    changed = (replaced(document, pick.choice(paths), pick.choice(AWKWARD)) for _ in range(120))
    contents = read_files({f"{n}/a/{name}": json.dumps(one) for n, one in enumerate(changed)})
    assert contents.has_results
    json.dumps(contents.cases.rows(), allow_nan=False, ensure_ascii=False).encode()
    repr([*contents.gaps, *contents.measurements]).encode()
