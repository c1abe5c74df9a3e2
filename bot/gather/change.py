"""A change, and what the base branch's workflow files make of it: what runs, and what may not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from bot.compare.evidence import Absence
from bot.config.schema import SuiteConfig
from bot.config.workflows import Workflow, WorkflowJob
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.gather.trust import PULL_EVENTS
from bot.model.caching import cached_property
from bot.model.ci import Job, PullRequest, Run
from bot.model.globs import matches
from bot.model.manifest import Label
from bot.model.paths import added_xfails, has_workflow_or_action, is_documentation, is_selected
from bot.model.report import NotRunReason
from bot.results.attempts import choose_artifacts, named_like
from bot.results.names import names_results, role_of

_READS_AN_OUTPUT = re.compile(r"\bneeds\b[^\s=!]*\.outputs\b")
_STEP_FILTER = re.compile(r"\b(?:steps|needs)\.[\w-]+\.outputs\.(?!cache-hit)")
_ABOUT_FORKS = re.compile(r"\bfork\b|head\.repo|secrets\.(?!GITHUB_TOKEN)")
# These never hold for a pull request.
_FOR_A_BRANCH = re.compile(
    r"github\.event_name\s*(?:==\s*'(?:push|schedule|release|workflow_dispatch)'"
    r"|!=\s*'pull_request')"
    r"|(?<!!)(?:startsWith\(\s*github\.ref\s*,|github\.ref\s*==)\s*'refs/(?:heads|tags)"
)


@dataclass(frozen=True)
class Change:
    """A pull request, or a commit of a branch or a merge queue. Nothing is fetched until asked."""

    reader: RunReader
    sha: str
    # The branch that it goes into, whose workflow files count.
    branch: str
    pull: PullRequest | None = None
    is_queued: bool = False
    # A nightly or manual run is about no change in particular.
    is_whole: bool = False

    @property
    def is_gated(self) -> bool:
        """Whether a merge waits for our answer."""
        return bool(self.pull) or self.is_queued

    @cached_property
    def files(self) -> list[str] | None:
        """What it edits, adds or deletes. None where that is not known."""
        context = self.reader.context
        if self.pull:
            return None if self._patches is None else list(self._patches)
        parent = [] if self.is_whole else context.branches.shas(self.sha, 2)[1:]
        return context.github.code.files_between(parent[0], self.sha) if parent else None

    @property
    def xfail_markers(self) -> dict[str, int]:
        """By file, how many markers of an expected failure it adds that no report would show."""
        counts = {file: added_xfails(file, patch) for file, patch in (self._patches or {}).items()}
        return {file: count for file, count in counts.items() if count}

    @cached_property
    def _patches(self) -> dict[str, str] | None:
        return self.reader.context.github.code.patches_of(self.pull.number) if self.pull else None

    @property
    def edits_workflows(self) -> bool:
        return self.is_gated and (self.files is None or has_workflow_or_action(self.files))

    def workflow(self, file: str) -> Workflow | None:
        return self.reader.workflow(file, self.branch)

    def concerns(self, suite: SuiteConfig) -> bool:
        """Whether the suite's `paths` take it."""
        if not suite.paths or self.files is None:
            return True
        return any(is_selected(suite.paths, file) for file in self.files)

    def starts(self, file: str) -> Literal["yes", "filtered", "no"]:
        """Whether the workflow's triggers start it, or would but for their paths or branches."""
        triggers = workflow.triggers if (workflow := self.workflow(file)) else {}
        events = PULL_EVENTS if self.pull else ("merge_group" if self.is_queued else "push",)
        own = [triggers[e] for e in events if e in triggers and triggers[e].is_for_every_push]
        taken = [trigger for trigger in own if trigger.takes_branch(self.branch)]
        push = triggers.get("push")
        if push and self.pull and not self._is_a_forks and push.takes_branch(self.pull.head_branch):
            taken.append(push)
        if any(trigger.takes_files(self.files) for trigger in taken):
            return "yes"
        return "filtered" if own or taken else "no"

    def may_fail(self, run: Run, job: str) -> bool:
        """Whether `optional_jobs` or the base branch's `continue-on-error` exempts the job."""
        if matches(self.reader.context.live.config.optional_jobs, job):
            return True
        if not (workflow := self.workflow(run.workflow)):
            return False
        # A run that ended green shows that an expression came out true.
        entry = workflow.job(job) if run.conclusion == "success" else None
        return workflow.tolerates(job) or bool(entry and entry.may_be_tolerated)

    def absence(self, run: Run, artifact: str, label: Label, suite: SuiteConfig) -> Absence:
        """Tells why the run has not uploaded this artifact, as far as its jobs show."""
        if not self.concerns(suite):
            return Absence(label, run.workflow, "not_applicable")
        jobs = self.reader.latest_jobs(run)
        if not jobs and run.conclusion in ("failure", "startup_failure"):
            return Absence(label, run.workflow, "stopped_by_a_job", (run.name,))
        own = named_like(label, self._uploaders(run, jobs, artifact), suite)
        stopped = [job for job in own if job.conclusion != "success"]
        if causes := [cause.name for job in stopped for cause in self.stopped_by(run, job)]:
            is_optional = all(job.failed and self.may_fail(run, job.name) for job in stopped)
            why: NotRunReason = "optional_results" if is_optional else "stopped_by_a_job"
            return Absence(label, run.workflow, why, tuple(dict.fromkeys(causes)))
        if not stopped and (reason := self._why_no_leg(run, own, suite)):
            return Absence(label, run.workflow, reason)
        reasons = {self.why_skipped(run, job) for job in own}
        if not reasons or None in reasons:
            return Absence(label, run.workflow)
        gravest: tuple[NotRunReason, ...] = ("skipped_jobs", "skipped_by_filter", "not_applicable")
        reason = next(each for each in gravest if each in reasons)
        return Absence(label, run.workflow, reason, tuple(job.name for job in own))

    def filtered_jobs(self, run: Run) -> set[str]:
        """Names the run's jobs that may upload results, and that a filter skipped."""
        # The workflow's file seldom changes, so asking it first spares a call for each run.
        jobs = self.reader.latest_jobs(run) if self._has_filters(run) or self.is_docs else []
        if not any(job.conclusion == "skipped" or _skipped_its_tests(job) for job in jobs):
            return set()
        uploaders = self._uploaders(run, jobs, "")
        return {job.name for job in uploaders if self.why_skipped(run, job) == "skipped_by_filter"}

    def silent_jobs(self, run: Run, suite: SuiteConfig) -> set[str]:
        """Names the jobs that may upload results, and were filtered out or stopped first."""
        if run.conclusion == "success":
            return self.filtered_jobs(run)
        chosen = choose_artifacts([self.reader.listing(run, suite)], suite)
        uploaded = {job.name for choice in chosen for job in choice.jobs}
        stopped = [job for job in self.reader.latest_jobs(run) if job.conclusion != "success"]
        return {job.name for job in stopped if self._may_upload(run, job, "")} - uploaded

    def uploads_behind(self, run: Run, paused: Sequence[Job]) -> list[str]:
        """Gives globs for the artifacts of these jobs, and of the jobs that need them."""
        if not (workflow := self.workflow(run.workflow)):
            return []
        keys = {entry.key for job in paused if (entry := workflow.job(job.name))}
        behind = [job for job in workflow.jobs if keys & {job.key, *workflow.upstream(job)}]
        return [
            glob
            for job in behind
            if not (run.event in PULL_EVENTS and _is_for_a_branch(job.condition))
            for glob in job.artifacts or ()
        ]

    def stopped_by(self, run: Run, job: Job) -> list[Job]:
        """Finds the failed jobs that kept this one from ending well, which may be itself."""
        if job.failed:
            return [job]
        failed = [other for other in self.reader.latest_jobs(run) if other.failed]
        return self._upstream(run, job, failed) if job.conclusion == "skipped" else failed

    def why_skipped(self, run: Run, job: Job) -> NotRunReason | None:
        """Tells why a job ran no tests. None if it ran them, or needs one that did not end well."""
        if _skipped_its_tests(job):
            steps = entry.step_conditions if (entry := self._entry(run, job)) else ()
            return self._skip_reason(any(map(_STEP_FILTER.search, steps)))
        if job.conclusion != "skipped":
            return None
        jobs = self.reader.latest_jobs(run)
        conditions = self._conditions(run, job, [j for j in jobs if j.conclusion == "skipped"])
        if run.event in PULL_EVENTS and any(map(_is_for_a_branch, conditions)):
            return "not_applicable"
        if self._upstream(run, job, [j for j in jobs if j.failed or j.conclusion == "cancelled"]):
            return None
        is_filter = partial(self._is_a_filter, run)
        return self._skip_reason(bool(conditions) and all(map(is_filter, conditions)))

    def _skip_reason(self, by_filter: bool) -> NotRunReason:
        is_meant = (by_filter or self.is_docs) and not self.edits_workflows
        return "skipped_by_filter" if is_meant else "skipped_jobs"

    def _why_no_leg(self, run: Run, jobs: Sequence[Job], suite: SuiteConfig) -> NotRunReason | None:
        """Tells why a matrix made by an expression has fewer jobs here, if all of them uploaded."""
        entries = [self._entry(run, job) for job in jobs]
        if not entries or not all(e and e.matrix_source and e.artifacts for e in entries):
            return None
        globs = [glob for entry in entries if entry for glob in entry.artifacts or ()]
        names = {each.name for each in self.reader.listing(run, suite).artifacts}
        legs = [job for job in self.reader.latest_jobs(run) if self._entry(run, job) in entries]
        if sum(matches(globs, name) for name in names) < len(legs) or self.edits_workflows:
            return None
        source = " ".join(entry.matrix_source for entry in entries if entry)
        if _READS_AN_OUTPUT.search(source):
            return "skipped_by_filter"
        by_event = run.event in PULL_EVENTS and re.search(r"github\.(event_name|ref)", source)
        return "not_applicable" if by_event else None

    @property
    def is_docs(self) -> bool:
        return is_documentation(self.files or ())

    @property
    def _is_a_forks(self) -> bool:
        return bool(self.pull and self.pull.head_repo_id != self.reader.context.github.repo.id)

    def _has_filters(self, run: Run) -> bool:
        # It is stored, since asking for a file that is not there counts against the rate limit.
        context = self.reader.context
        stored = context.store.values.has_filters(run.id)
        if (known := stored.get()) is not None:
            return known
        jobs = workflow.jobs if (workflow := self.workflow(run.workflow)) else ()
        steps = [condition for job in jobs for condition in job.step_conditions]
        reads_outputs = any(_READS_AN_OUTPUT.search(job.condition) for job in jobs)
        return stored.first(reads_outputs or any(map(_STEP_FILTER.search, steps)), context.now)

    def _is_a_filter(self, run: Run, condition: str) -> bool:
        """Whether it reads another job's output, and nothing else in it may be the cause."""
        context, workflow = self.reader.context, self.workflow(run.workflow)
        others = " ".join(t for t in condition.split("&&") if not _READS_AN_OUTPUT.search(t))
        # Marking a draft as ready starts no run, so what counts is what it was.
        is_draft = bool(self.pull and self.pull.is_draft)
        if "draft" in others:
            is_draft = context.store.values.was_draft(run.id).first(is_draft, context.now)
        if "label" in others or ("draft" in others and is_draft):
            return False
        read = (
            [job for job in workflow.jobs if f"needs.{job.key}." in condition] if workflow else []
        )
        if self._is_a_forks and any(map(_ABOUT_FORKS.search, [others, *(j.script for j in read)])):
            return False
        return bool(_READS_AN_OUTPUT.search(condition))

    def _entry(self, run: Run, job: Job) -> WorkflowJob | None:
        workflow = self.workflow(run.workflow)
        return workflow.job(job.name) if workflow else None

    def _upstream(self, run: Run, job: Job, others: Sequence[Job]) -> list[Job]:
        """Picks the jobs that it needs. Where the file does not tell, it may need any."""
        if not (others and (workflow := self.workflow(run.workflow))):
            return list(others)
        if not (entry := workflow.job(job.name)):
            return list(others)
        keys = workflow.upstream(entry)
        return [o for o in others if (own := workflow.job(o.name)) is None or own.key in keys]

    def _conditions(self, run: Run, job: Job, skipped: Sequence[Job]) -> list[str]:
        """Gives the `if` of each job with which its skipping began."""
        if self._entry(run, job) is None:
            return []
        chain = [job, *self._upstream(run, job, skipped)]
        first = [each for each in chain if not self._upstream(run, each, chain)] or [job]
        return [entry.condition if (entry := self._entry(run, each)) else "" for each in first]

    def _uploaders(self, run: Run, jobs: Sequence[Job], artifact: str) -> list[Job]:
        """Picks the jobs that are likeliest to upload this artifact."""
        by_name = [job for job in jobs if names_results(job.name)]
        return (
            [job for job in jobs if self._may_upload(run, job, artifact)] or by_name or list(jobs)
        )

    def _may_upload(self, run: Run, job: Job, artifact: str) -> bool:
        """Whether it may upload this artifact, or with no name any results."""
        if not (entry := self._entry(run, job)) or entry.artifacts is None:
            return names_results(job.name)
        if artifact:
            return matches(entry.artifacts, artifact)
        return any(role_of(name) != "by_product" for name in entry.artifacts)


def change_of(reader: RunReader, target: Target) -> Change:
    subject, pull = target.subject, target.pull
    is_queued = any(run.event == "merge_group" for run in target.own_runs)
    branch = pull.base_branch if pull else subject.branch
    branch = branch or reader.context.github.repo.default_branch
    return Change(reader, subject.sha, branch, pull, is_queued, is_whole=bool(subject.run_id))


def _is_for_a_branch(condition: str) -> bool:
    return all(_FOR_A_BRANCH.search(alternative) for alternative in condition.split("||"))


def _skipped_its_tests(job: Job) -> bool:
    return job.conclusion == "success" and any(map(names_results, job.skipped_steps))
