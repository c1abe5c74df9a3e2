"""What `init` and `doctor --repo` make of a repository's workflows and, if read, its runs."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from bot.config.load import CONFIG_PATH
from bot.config.schema import Config, file_name
from bot.config.workflows import WORKFLOWS, Workflow
from bot.model.builds import Build
from bot.model.globs import matches
from bot.results.names import is_known_platform, label_artifacts, names_benchmarks, words
from handlers.setup import workflow_checks as checks
from handlers.setup.findings import Finding

# The platforms that others are most often ported from.
_REFERENCES = ("cuda", "linux", "ubuntu", "cpu", "chromium")


@dataclass
class Seen:
    """What the latest runs showed, which overrules a guess from the workflows' files."""

    has_runs: bool = False
    unread: list[Finding] = field(default_factory=list)
    # The workflows that uploaded results, and those of them that had a baseline.
    uploading: set[str] = field(default_factory=set)
    based: set[str] = field(default_factory=set)
    # By workflow, why a pull request had no baseline. None where it has not run on the base.
    unbased: dict[str, Finding | None] = field(default_factory=dict)
    test_platforms: set[str] = field(default_factory=set)
    # By suite, those whose manual runs on the default branch have results and are not trusted.
    dispatchers: dict[str, set[str]] = field(default_factory=dict)
    # What other CIs have sent. Only the server's database can tell.
    sent: list[Build] | None = None


@dataclass(frozen=True)
class Advice:
    workflows: Mapping[str, Workflow]
    branch: str
    # None where the repository has no config.
    config: Config | None
    seen: Seen

    def findings(self) -> Iterator[tuple[str, Finding]]:
        """Gives each finding with its topic, which is mostly a workflow's file."""
        started = checks.started(self.workflows)
        for file, each in self.workflows.items():
            if finding := checks.unread_finding(each):
                yield file, finding
        for file in sorted({*started, *self.seen.unbased}):
            workflow = started.get(file)
            if workflow:
                found = list(checks.upload_findings(workflow))
                is_by_other_means = file in self.seen.uploading and not checks.uploaded_by(workflow)
                yield from ((file, finding) for finding in found if not is_by_other_means)
                yield from ((file, finding) for finding in checks.action_findings(workflow))
            if workflow and self._needs_push(file, started):
                yield file, checks.push_finding(workflow, checks.base_of(workflow, self.branch))
            elif file in self.seen.unbased:
                yield file, self.seen.unbased[file] or self._not_run(workflow)
        tested = [each for each in started.values() if checks.has_tests(each)]
        if tested and not any(map(checks.is_for_pulls, tested)):
            mend = "if they should get a comment, add `pull_request:` under `on:`"
            yield "results", Finding("warning", "no tests run for pull requests", mend)
        yield from self._of_other_ci()
        yield from (("results", each) for each in self.seen.unread or self._without_results())

    def _of_other_ci(self) -> Iterator[tuple[str, Finding]]:
        sent = self.seen.sent or []
        based = {build.pipeline for build in sent if build.pull_request is None}
        for pipeline in sorted({build.pipeline for build in sent}):
            if pipeline in based:
                yield pipeline, Finding("ok", "another CI sends its builds")
            else:
                message = (
                    "another CI sends its builds only for pull requests, which need a baseline"
                )
                mend = f"send those of {self.branch} too, with a token made with --baselines"
                yield pipeline, Finding("warning", message, mend)

    def _not_run(self, workflow: Workflow | None) -> Finding:
        base = checks.base_of(workflow, self.branch) if workflow else self.branch
        if not (workflow and checks.runs_on(workflow, base)):
            return checks.push_finding(workflow, base)
        message = f"no run of it has ended on {base} yet, so pull requests have no baseline"
        mend = f"push a change that starts it to {base}, then rebase the open pull requests"
        return Finding("FAILED", message, mend)

    def _needs_push(self, file: str, started: Mapping[str, Workflow]) -> bool:
        suites = (self.config or Config()).all_suites().values()
        fed = [s for s in suites if matches([*map(file_name, s.workflows())] or ["*"], file)]
        is_compared = any(s.baseline != "none" and not s.dispatched_by for s in fed)
        is_in_doubt = is_compared and file not in self.seen.based
        return is_in_doubt and checks.needs_push(file, started, self.branch)

    def _without_results(self) -> Iterator[Finding]:
        suites = (self.config or Config()).all_suites().values()
        if (
            self.seen.uploading
            or self.seen.sent
            or all(suite.repo or suite.store for suite in suites)
        ):
            return
        workflows = checks.started(self.workflows).values()
        if any(map(checks.uploaded_by, workflows)):
            if self.seen.has_runs:
                mend = (
                    f"merge the upload into {self.branch}. If it is there, see that its `path` "
                    "names the file that the tests write"
                )
                yield Finding("FAILED", "No results were found in the latest runs", mend)
            return
        mend = "have the tests write JUnit XML, and end their job with this step"
        step = checks.upload_step()
        if any(each.snippet for w in workflows for each in checks.upload_findings(w)):
            mend, step = "add the upload that is shown above", ()
        elif not (self.workflows or self.seen.has_runs):
            message = "No results were found, since there is no workflow"
            yield Finding("warning", message, "add one, or use `paritybot send` in another CI")
            return
        elif self.seen.sent is None and not any(map(checks.may_have_tests, workflows)):
            message = "No results were found, and no workflow seems to test a change"
            mend = f"unless another CI sends them with `paritybot send`, {mend}"
            yield Finding("warning", message, mend, step)
            return
        jobs = (job for each in workflows for job in each.jobs)
        is_sure = self.seen.has_runs or not any(map(checks.may_upload, jobs))
        message = "No results were found: no workflow " + (
            "uploads any" if is_sure else "names any"
        )
        yield Finding("FAILED" if is_sure else "warning", message, mend, step)

    def job_lines(self) -> Iterator[str]:
        """Gives the Action's job for each workflow that has tests and lacks it."""
        for file, workflow in checks.started(self.workflows).items():
            is_wanted = checks.has_tests(workflow) or file in self.seen.uploading
            if is_wanted and workflow.jobs and not checks.action_job(workflow):
                yield from (
                    "",
                    f"To get reports with no server, add this job to {WORKFLOWS}{file}:",
                )
                yield from ("", *checks.new_action_job(workflow))

    def config_lines(self) -> Iterator[str]:
        """Gives a config that only refines `tests` and `benchmarks`, which keeps them apart."""
        if self.config is not None:
            yield from ("", f"{CONFIG_PATH} has the suites {', '.join(self.config.all_suites())}.")
            return
        suites: dict[str, list[str]] = {}
        if reference := self._reference():
            why = "# report tests that pass here, and are skipped or absent on another platform"
            suites["tests"] = [f"reference: {json.dumps(reference)} {why}"]
        for suite, people in sorted(self.seen.dispatchers.items()):
            why = "# trust their manual runs as baselines"
            suites.setdefault(suite, []).append(
                f"dispatched_by: {json.dumps(sorted(people))} {why}"
            )
        yield ""
        yield "No config is needed. Tests get one check, and benchmarks get another."
        if suites:
            yield from (f"For more, you can save this as {CONFIG_PATH}:", "", "suites:")
        for suite, lines in suites.items():
            yield from (f"  {suite}:", *(f"    {line}" for line in lines))

    def _reference(self) -> str | None:
        workflows = checks.started(self.workflows).values()
        names = [name for each in workflows for name in checks.uploaded_by(each)]
        labels = label_artifacts(n for n in names if "*" not in n and not names_benchmarks(n))
        platforms = self.seen.test_platforms or {label.platform for label in labels.values()}
        known = sorted(filter(is_known_platform, platforms))
        # Versions of one platform are not ports of each other.
        if len({words(name)[0] for name in known}) < 2:
            return None
        return next((name for usual in _REFERENCES for name in known if usual in words(name)), None)
