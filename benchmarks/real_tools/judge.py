"""Gives recorded runs to the App, through the GitHub stand-in and with no config."""

import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.real_tools import recordings
from benchmarks.real_tools.changes import GREEN, MAIN, RED, UNLUCKY
from benchmarks.real_tools.projects import ARTIFACT, BUILD_STEP, TEST_STEP
from benchmarks.real_tools.score import Answer
from tests.scenarios.story import comment, roll_up, summary
from tests.support.bots import in_process_bot, listening
from tests.support.nearby import running_nearby


def judge(folder, cases):
    """Yields the App's answer to each pull request. Those with the same main share a repository."""
    by_main = defaultdict(list)
    for case in cases:
        by_main[case._replace(change=MAIN)].append(case)
    with (
        tempfile.TemporaryDirectory() as data,
        running_nearby() as hub,
        in_process_bot(hub, Path(data)) as bot,
        listening(hub, bot),
    ):
        for main, own in by_main.items():
            repo = hub.create_repo(f"{main.tool}-{main.mode}-{main.base}/shop")
            for push in history_of(folder, main):
                repo.commit("main", push.files())
                _play(repo.start_run(), recordings.load(folder, push))
                bot.settle()
            for case in own:
                yield _propose(bot, repo, case, recordings.load(folder, case))


def history_of(folder, main):
    """Gives main's recorded runs, oldest first: two lone flakes, and then perhaps the old bug."""
    green = main._replace(base=GREEN)
    flaky = [green._replace(change=change) for change in UNLUCKY]
    runs = [run for each in flaky if recordings.is_recorded(folder, each) for run in (green, each)]
    runs += [green, main] if main.base == RED else [green]
    return [run for run in runs if recordings.is_recorded(folder, run)]


def _propose(bot, repo, case, recording):
    files = case.files()
    pull = repo.open_pull(case.change.name, files)
    # The stand-in's commits only add files.
    commit = repo.commits[pull.sha]
    commit.files = {path: commit.files[path] for path in files}
    _play(pull.start_run(), recording)
    bot.settle()
    state = roll_up(pull)
    assert state not in (None, "in_progress"), f"{case} has no answer"
    text = comment(pull) or summary(repo, pull.sha)
    return Answer(case, recording.status, state, text.partition("\n")[0], text)


def _play(run, recording):
    run.job(
        "test",
        "failure" if recording.status else "success",
        log=recording.log,
        step=recording.step,
        skipped_steps=[TEST_STEP] if recording.step == BUILD_STEP else [],
    )
    if recording.reports:
        run.upload(ARTIFACT, recording.reports)
    run.finish()
