"""For the fault run: pull requests with a suspect benchmark or a known flake, and their re-runs."""

from handlers.demo.samples import job_log
from tests.scenarios.story import finished, land, roll_up
from tests.support.reports import junit, timings

_FILES = {".github/paritybot.yml": "rerun: [flaky, suspects]"}
_ERROR = "AssertionError: totals differ in pay"
_TESTS, _BENCH = {"junit": junit(pay="pass")}, {"bench": timings(sort=1.0)}
_SLOW = {"bench": timings(sort=1.2)}
# By the job in doubt: what it uploads when it is run again, how often that is, and the verdict.
_SETTLED = {"bench": (_SLOW, 2, "neutral"), "test": (_TESTS, 1, "success")}


class Doubts:
    def __init__(self, hub):
        self._repo, self._opened = hub.create_repo("org-doubts/shop", _FILES), []
        land(self._repo, {"junit": junit(pay=f'<flakyFailure message="{_ERROR}"/>'), **_BENCH})

    def open_one_of_each(self):
        for job in _SETTLED:
            pull = self._repo.open_pull(f"change-{len(self._repo.issues)}")
            run = pull.start_run()
            run.job("bench")
            if job == "test":
                run.job("test", "failure", log=job_log("pytest", f"FAILED cart.py::pay - {_ERROR}"))
                finished(run, {"junit": junit(pay="fail"), **_BENCH})
            else:
                run.job("test")
                finished(run, _TESTS | _SLOW)
            self._opened.append((pull, run, job))

    def end_reruns(self):
        for _, run, job in self._opened:
            if run.status != "completed":
                run.job(job)
                finished(run, _SETTLED[job][0], "success")

    def mistakes(self):
        return {
            pull: f"{roll_up(pull)}, run again for {run.restarts}"
            for pull, run, job in self._opened
            for _, times, verdict in [_SETTLED[job]]
            if (run.restarts, roll_up(pull)) != ([[job]] * times, verdict)
        }
