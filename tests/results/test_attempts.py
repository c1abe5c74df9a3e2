"""Which of a run's artifacts count, and which attempt replaces which."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.config.schema import SuiteConfig
from bot.model.ci import Artifact, Job, Run
from bot.results.attempts import RunListing, choose_artifacts

START = datetime(2026, 3, 2, tzinfo=UTC)
RUN = Run(
    id=1,
    attempt=1,
    name="CI",
    workflow="ci.yml",
    workflow_id=1,
    event="push",
    status="completed",
    conclusion="success",
    sha="a" * 40,
    branch="main",
    repo_id=1,
    head_repo_id=1,
    head_owner="org",
    actor="author",
    created_at=START,
    url="run",
)
FIRST_JOB, SECOND_JOB = 90000000101, 90000000102
PYTORCH_JOB = "linux-rocm / test (default, 1, 2, gpu)"


def artifact(name, minute=1, **details):
    created_at = START + timedelta(minutes=minute)
    return Artifact(details.pop("id", f"{name}@{minute}"), name, 1, created_at, **details)


def pytorch_artifact(job_id, minute=1, **details):
    return artifact(f"test-reports-test-default-1-2-gpu_{job_id}.zip", minute, **details)


def job(name, job_id=FIRST_JOB, attempt=1, minute=0):
    started_at = START + timedelta(minutes=minute)
    return Job(job_id, attempt, name, True, "success", started_at, f"job/{job_id}")


def listing(artifacts, jobs=(), **run):
    return RunListing(replace(RUN, **run), artifacts, jobs)


def choose(*listings, **config):
    return choose_artifacts(listings, SuiteConfig(**config))


def ages(chosen):
    return {choice.artifact.id: choice.age for choice in chosen}


def test_a_pattern_chooses_and_labels():
    uploads = listing([artifact("out-cuda-2"), artifact("wheels")])
    [choice] = choose(uploads, artifact="out-{platform}-{shard}")
    assert (choice.label.platform, choice.label.shard, choice.age) == ("cuda", 2, 0)


def test_time_and_not_the_id_says_which_upload_is_the_last():
    uploads = [artifact("results", 9, id="1"), artifact("results", 1, id="2")]
    assert ages(choose(listing(uploads, attempt=2))) == {"1": 0, "2": 1}


@pytest.mark.parametrize(("attempt", "expected"), [(1, [0, 0]), (2, [1, 0])])
def test_names_that_differ_by_a_hash_replace_each_other_only_in_a_rerun(attempt, expected):
    uploads = [artifact("results-cuda-9f3c2ab41d07e2"), artifact("results-cuda-1b7e44c09a3f5d", 9)]
    found = ages(choose(listing(uploads, [job("test", 1, attempt, minute=5)], attempt=attempt)))
    assert [found[each.id] for each in uploads] == expected


def test_one_run_replaces_nothing_of_another():
    runs = [listing([artifact("results", number)], id=number) for number in (1, 2)]
    assert ages(choose(*runs)) == {"results@1": 0, "results@2": 0}


def test_only_the_artifact_of_a_job_that_started_again_is_stale():
    jobs = [job("test (cuda)", 1), job("test (rocm)", 2), job("test (rocm)", 3, 2, minute=5)]
    chosen = choose(listing([artifact("results-cuda"), artifact("results-rocm")], jobs, attempt=2))
    found = {choice.label.platform: (choice.stale, choice.url) for choice in chosen}
    assert found == {"cuda": (False, "job/1"), "rocm": (True, "job/3")}


@pytest.mark.parametrize(("attempt", "stale"), [(1, False), (2, True)])
def test_an_artifact_that_a_full_rerun_took_away_is_stale(attempt, stale):
    [choice] = choose(listing([artifact("results", unlisted=True)], attempt=attempt))
    assert choice.stale == stale


def test_an_excluded_job_takes_its_artifact_with_it():
    uploads = [artifact("results-cuda"), artifact("results-rocm")]
    run = listing(uploads, [job("test (cuda)", 1), job("test (rocm)", 2)])
    assert [choice.label.platform for choice in choose(run, exclude_jobs="*rocm*")] == ["cuda"]


def test_a_workflow_names_the_platform():
    runs = [listing([artifact("results")], id=n, workflow=f"{n}.yml") for n in (1, 2)]
    chosen = choose(*runs, platforms={"cuda": {"workflow": "1.yml"}, "rocm": {"workflow": "2.yml"}})
    assert {choice.run.id: choice.label.platform for choice in chosen} == {1: "cuda", 2: "rocm"}


@pytest.mark.parametrize(
    ("platforms", "expected"),
    [({}, ["linux-rocm"]), ({"mi300": {"job": "*rocm*"}}, ["mi300"]), ({"a": {"job": "a*"}}, [])],
)
def test_pytorchs_job_names_the_platform(platforms, expected):
    chosen = choose(listing([pytorch_artifact(FIRST_JOB)], [job(PYTORCH_JOB)]), platforms=platforms)
    assert [choice.label.platform for choice in chosen] == expected


def test_pytorchs_variant_jobs_do_not_count():
    jobs = [job(PYTORCH_JOB), job(PYTORCH_JOB.replace(")", ", mem_leak_check)"), SECOND_JOB)]
    uploads = [pytorch_artifact(FIRST_JOB), pytorch_artifact(SECOND_JOB, 9)]
    assert ages(choose(listing(uploads, jobs))) == {uploads[0].id: 0}


def test_the_buckets_copy_comes_first_and_githubs_is_its_spare():
    on_github, in_bucket = (
        pytorch_artifact(FIRST_JOB, 2),
        pytorch_artifact(FIRST_JOB, in_bucket=True),
    )
    [choice] = choose(listing([on_github, in_bucket], [job(PYTORCH_JOB)]))
    assert (choice.artifact, choice.spare) == (in_bucket, on_github)


def test_a_late_copy_to_the_bucket_does_not_replace_a_later_job():
    jobs = [job(PYTORCH_JOB), job(PYTORCH_JOB, SECOND_JOB, 2, minute=5)]
    late, rerun = pytorch_artifact(FIRST_JOB, 30, in_bucket=True), pytorch_artifact(SECOND_JOB, 9)
    assert ages(choose(listing([late, rerun], jobs, attempt=2))) == {late.id: 1, rerun.id: 0}


NAMES = ["results-cuda-1-2", "results-cuda-2-2", "results-rocm-1-2", "unit-test-results-cuda"]


@given(st.lists(st.sampled_from(NAMES), min_size=2, max_size=8), st.data())
def test_in_any_order_an_age_counts_the_later_uploads_of_its_name(names, data):
    uploads = [artifact(name, minute) for minute, name in enumerate(names)]
    chosen = choose(listing(data.draw(st.permutations(uploads)), attempt=len(names)))
    assert len(chosen) == len(uploads)
    assert ages(chosen) == {a.id: names[n + 1 :].count(a.name) for n, a in enumerate(uploads)}
