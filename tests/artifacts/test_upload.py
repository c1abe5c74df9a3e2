import gzip
import json

import pytest

from tests.support.cli import run
from tests.support.s3 import s3  # noqa: F401

# ruff: noqa: F811
METADATA = {
    "timestamp": 1700000000,
    "schema_version": "v3",
    "name": "bench / gpu",
    "repo": "acme/kernels",
    "head_branch": "refs/heads/main",
    "head_sha": "a" * 40,
    "workflow_id": 11,
    "run_attempt": 1,
    "job_id": 22,
}
KEY = "v3/acme/kernels/11/22/results.json"
RECORD = {"benchmark": {"name": "Suite"}, "metric": {"name": "speedup", "benchmark_values": [2]}}
RUNNERS = [{"name": "rocm", "type": "Some GPU"}]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv("BENCHMARK_NAME", raising=False)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/results.json").write_text(json.dumps([RECORD], indent=2))
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out dir"


def upload(folder, url, *options, metadata=METADATA, env=None):
    arguments = ["upload", str(folder), "--metadata", json.dumps(metadata), "--to", url, *options]
    return run(*arguments, env=env)


def records_in(body):
    return [json.loads(line) for line in gzip.decompress(body).split(b"\n")]


def test_s3_gets_merged_gzipped_lines(folder, s3):
    own = RECORD | {"name": "mine", "runners": []}
    (folder / "results.json").write_text(json.dumps([RECORD, own]))
    result = upload(folder, f"{s3.url}/ci/", "--runners", json.dumps(RUNNERS))

    assert (result.status, result.out) == (0, f"Stored 2 records at {s3.url}/ci/{KEY}\n")
    stored = s3.client.get_object(Bucket=s3.bucket, Key=f"ci/{KEY}")
    assert (stored["ContentEncoding"], stored["ContentType"]) == ("gzip", "application/json")
    assert records_in(stored["Body"].read()) == [
        METADATA | RECORD | {"runners": RUNNERS, "dependencies": {}},
        METADATA | own | {"dependencies": {}},
    ]


def test_s3_refusals_are_clear(folder, s3):
    for env, url, cause in [
        ({"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, s3.url, "no credentials"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, s3.url, "no credentials"),
        ({"AWS_ENDPOINT_URL": s3.endpoint.removeprefix("http://")}, s3.url, "AWS_ENDPOINT_URL"),
        ({}, "s3://absent", "NoSuchBucket"),
    ]:
        result = upload(folder, url, env=env)
        assert result.status == 2 and cause in result.err
        assert len(result.err.splitlines()) == 1
    assert s3.keys() == []


def test_only_records_with_a_metric_in_top_level_json_files_are_stored(folder, out):
    lines = [json.dumps(RECORD), "Segmentation fault", json.dumps([RECORD, {"model": {}}])]
    (folder / "results.json").write_text("\n".join(lines))
    (folder / "autotune.json").write_text("{}")
    (folder / "notes.txt").write_text(lines[0])
    (folder / "old.json").mkdir()
    (folder / "old.json/results.json").write_text(lines[0])
    result = upload(folder, out.as_uri(), env={"BENCHMARK_NAME": "Renamed"})

    assert result.status == 3
    assert [path for path in out.rglob("*") if path.is_file()] == [out / KEY]
    stored = records_in((out / KEY).read_bytes())
    assert [record["benchmark"]["name"] for record in stored] == ["Renamed", "Renamed"]
    assert "results.json: line 2: not valid JSON" in result.err
    assert "results.json: records without a metric dropped: 1" in result.err


@pytest.mark.parametrize("damage", ['{"metric": {"na', "Killed", '{"model": {}}', "[1]", " \n"])
def test_dropped_data_fails_the_upload_once_the_rest_is_stored(folder, out, damage):
    (folder / "a.json").write_text(damage)
    result = upload(folder, out.as_uri())
    assert result.status == 3 and "a.json" in result.err and "if-records-dropped" in result.err
    assert len(records_in((out / KEY).read_bytes())) == 1
    assert upload(folder, out.as_uri(), "--dry-run").status == 3
    for choice, is_said in [("warn", True), ("ignore", False)]:
        result = upload(folder, out.as_uri(), "--if-records-dropped", choice)
        assert (result.status, bool(result.err)) == (0, is_said)


def test_an_empty_list_drops_nothing(folder, out):
    (folder / "a.json").write_text("[]")
    result = upload(folder, out.as_uri())
    assert result.status == 0 and "a.json: it holds no records" in result.err


def test_secrets_are_masked_and_other_records_keep_their_bytes(folder, out):
    one, other = ("ghp_" + letter * 36 for letter in "ab")
    plain = RECORD | {"model": {"name": "é/Llama-3.1-8B", "max_tokens": 8, "loss": float("nan")}}
    leaky = [RECORD | {"model": {"name": token}, "log": f"got {token}"} for token in (one, other)]
    (folder / "results.json").write_text(json.dumps([plain, *leaky]))
    (folder / f"{one}.json").write_text(json.dumps(RECORD))
    assert upload(folder, out.as_uri()).status == 0
    upload(folder, (out / "more").as_uri(), "--runners", json.dumps([{"name": one}]))

    stored = {str(path): gzip.decompress(path.read_bytes()) for path in out.rglob("*.json")}
    assert len(stored) == 4 and "ghp_" not in str(stored)
    first, *masked = stored[str(out / KEY)].decode().split("\n")
    assert first == json.dumps(METADATA | plain | {"runners": [], "dependencies": {}})
    assert len(set(masked)) == 2


def test_a_key_can_label_a_secret(folder, out):
    plain = {"tiktoken": "0.7.0+cpu", "eos_token": "<|endoftext|>", "DTYPE": "bfloat16"}
    secret = {"DB_PASSWORD": "hunter2", "HF_TOKEN": "0a1b2c3d4e", "api_key": "0a1b2c3d4e"}
    (folder / "results.json").write_text(json.dumps(RECORD | {"env": plain | secret}))
    upload(folder, out.as_uri())
    [stored] = records_in((out / KEY).read_bytes())
    assert stored["env"] == plain | dict.fromkeys(secret, "***")


def test_deep_nesting_is_a_clear_error(folder, out):
    (folder / "results.json").write_text('{"metric": ' + "[" * 700 + "]" * 700 + "}")
    result = upload(folder, out.as_uri())
    assert result.status == 2 and "nested too deeply" in result.err


def test_a_dry_run_stores_nothing(folder, out):
    result = upload(folder, out.as_uri(), "--dry-run")
    assert result.out == f"Would store 1 record at {out.as_uri()}/{KEY}\n"
    assert not out.exists()


@pytest.mark.parametrize(
    ("choice", "status", "is_said"), [("error", 2, True), ("warn", 0, True), ("ignore", 0, False)]
)
def test_no_files_found(tmp_path, out, choice, status, is_said):
    for folder in (tmp_path, tmp_path / "absent"):
        result = upload(folder, out.as_uri(), "--if-no-files-found", choice)
        assert (result.status, bool(result.err)) == (status, is_said)


@pytest.mark.parametrize(
    ("metadata", "options", "cause"),
    [
        ({"repo": "a/b"}, [], "--metadata lacks timestamp"),
        ([], [], "--metadata must be a JSON object"),
        (METADATA | {"repo": "a/.."}, [], "OWNER/NAME"),
        (METADATA | {"job_id": None}, [], "job_id"),
        (METADATA | {"schema_version": "v2"}, [], "must be v3"),
        (METADATA, ["--runners", "[{"], "--runners is not JSON"),
        (METADATA, ["--to", "results"], "--to must be like"),
        (METADATA, ["--to", "file://results/here"], "--to must be like"),
    ],
)
def test_bad_options(folder, out, metadata, options, cause):
    result = upload(folder, out.as_uri(), *options, metadata=metadata)
    assert result.status == 2 and cause in result.err and not out.exists()
