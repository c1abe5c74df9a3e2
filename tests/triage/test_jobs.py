from dataclasses import replace

from bot.model.diagnosis import Diagnosis, FailedJob
from bot.render.sections.jobs import job_blocks
from bot.render.writers.markdown import markdown
from bot.triage import group_jobs

BUILD = Diagnosis(True, "code", "build", ("a.c:1: error: x", "more"), "Fix it.", fingerprint="f1")
VAGUE = Diagnosis(True, "unknown", "unrecognised", ("exit code 1",))
DISK = Diagnosis(True, "infrastructure", "disk", ("No space left",), "Free space.")
GATE = Diagnosis(True, "unknown", "gate", next_step="Look at the others.", knock_on=True)


def job(name, diagnosis, **fields):
    return FailedJob(name, f"https://github.example/{name}", diagnosis, **fields)


def names(groups):
    return [[job.name for job in group.jobs] for group in groups]


def test_one_cause_shares_a_row_and_vague_failures_do_not():
    causes = {"d1": DISK, "v1": VAGUE, "b1": BUILD, "v2": VAGUE, "b2": BUILD, "d2": DISK}
    groups = group_jobs([job(name, diagnosis) for name, diagnosis in causes.items()])
    assert names(groups) == [["b1", "b2"], ["v1"], ["v2"], ["d1", "d2"]]
    assert [group.excuse for group in groups] == [None, None, None, "infrastructure"]


def test_an_excuse_covers_only_the_job_that_has_it():
    groups = group_jobs([job("old", BUILD, also_on_base=True), job("new", BUILD)])
    assert [(g.jobs[0].name, g.excuse) for g in groups] == [("new", None), ("old", "also on base")]


def test_a_knock_on_points_to_a_failure_in_its_own_workflow():
    jobs = [job("gate", GATE, workflow="ci"), job("build", BUILD, workflow="ci")]
    groups = group_jobs([*jobs, job("alone", GATE, workflow="docs")])
    assert names(groups) == [["build"], ["alone"]]
    assert groups[0].knock_ons == (jobs[0],)
    assert groups[1].excuse is None
    assert "also stopped `gate`" in markdown(job_blocks(groups, lines=5))


def test_a_group_shows_its_link_lines_runner_and_next_step():
    jobs = [job("b", BUILD), job("d1", DISK, runner="gpu-7"), job("d2", DISK, runner="gpu-7")]
    text = markdown(job_blocks(group_jobs(jobs), lines=1))
    for part in ("(https://github.example/b)", "a.c:1: error: x", "Fix it.", "all on `gpu-7`"):
        assert part in text
    assert "more" not in text


def test_two_hundred_failures_stay_short():
    long = replace(VAGUE, excerpt=("x" * 300,) * 20)
    text = markdown(job_blocks(group_jobs([job(f"j{n}", long) for n in range(200)]), lines=5))
    assert len(text) < 20_000
    assert "165 more" in text
