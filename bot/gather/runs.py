"""Runs as a suite sees them, with their jobs and logs. Nothing is fetched twice."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial
from pathlib import Path

from bot.artifacts.allowance import Allowance
from bot.artifacts.bucket import Bucket
from bot.config.schema import SuiteConfig
from bot.config.workflows import Workflow, load_workflow
from bot.formats.contents import ReadOptions
from bot.formats.pytorch.log import is_pytorch_log, read_pytorch_log
from bot.gather.artifacts import WithoutResults, artifact_key, contents_of, diagnosis_key
from bot.gather.context import Context
from bot.gather.trust import is_trusted
from bot.github.errors import UnavailableError
from bot.github.transport import PAGE_SIZE
from bot.model.ci import Artifact, Job, Run, latest_of
from bot.model.diagnosis import JobReading
from bot.model.globs import matches
from bot.model.manifest import Manifest
from bot.model.notices import Gap, Note
from bot.model.results import Contents, JobLog, ParsedArtifact
from bot.model.tests import failing
from bot.results.attempts import (
    ChosenArtifact,
    RunListing,
    choose_artifacts,
    job_label,
    promised_shards,
)
from bot.results.manifest import baseline_manifest, manifest_of
from bot.results.names import label_artifacts, role_of, stable_name
from bot.results.printed import without_repeated_output
from bot.results.run_artifacts import RunArtifacts
from bot.results.suites import share_of, why_unread, without_others_tables
from bot.triage import diagnose

_STALE = "it is from before its job was started again, and no newer one has arrived"
_REPORTED = ("success", "failure", "neutral", "action_required")
# After this long, a download that still fails is a gap until it succeeds.
_DOWNLOAD_PATIENCE = timedelta(minutes=1)
# A log that is still not found this long after its run has gone for good.
_RECENT = timedelta(days=1)


class RunReader:
    def __init__(self, context: Context, downloads: Path | None = None) -> None:
        self.context = context
        # A folder that keeps the artifacts that it downloads, for whoever wants them as they came.
        self.downloads = downloads
        self.logs = LogReader(context)
        self._artifacts: dict[tuple[int, str | None], list[Artifact]] = {}
        # Not methods, whose caches would make a cycle and keep the results alive after a task.
        self._jobs = cache(context.github.actions.jobs)
        self.workflow = cache(partial(_workflow, context))
        self._contents: dict[tuple[str, str], Contents] = {}
        # By commit.
        self._allowances = defaultdict[str, Allowance](partial(Allowance, context.policy.limits))
        self.with_failing_tests: set[int] = set()
        # The runs with an artifact that may hold results, and whose download fails for now.
        self.undelivered: set[int] = set()
        # Runs that are going beside many others. Their jobs and artifacts can wait for their end.
        self.unopened: set[int] = set()
        self._missed_an_artifact = False

    @property
    def is_settled(self) -> bool:
        """Whether all that was asked for arrived whole, so that asking again would find no more."""
        missed = self._missed_an_artifact or self.logs.missed
        return not (missed or self.context.late.look_again())

    def jobs(self, run: Run) -> list[Job]:
        """Lists a run's jobs. Reporter actions' checks stay only if nothing else explains it."""
        real = [job for job in self._jobs(run.id) if not (job.bare and job.conclusion in _REPORTED)]
        failed = any(job.failed for job in latest_of(real))
        explained = run.conclusion != "failure" or failed or run.id in self.with_failing_tests
        return real if explained else self._jobs(run.id)

    def latest_jobs(self, run: Run) -> list[Job]:
        return latest_of(self.jobs(run))

    def green_runs_like(self, run: Run) -> Iterator[Run]:
        """Lists the latest green runs of its workflow and event, newest first."""
        return (other for other in self._runs_like(run) if other.trustworthy_green)

    def _runs_like(self, run: Run) -> Iterator[Run]:
        # One list often serves every workflow.
        every = self.context.runs.of_event(run.event, None, up_to=run.id)
        own = {other.id: other for other in every if other.workflow_id == run.workflow_id}
        yield from own.values()
        if len(every) >= PAGE_SIZE:
            more = self.context.runs.of_event(run.event, run.workflow_id, up_to=run.id)
            yield from (other for other in more if other.id not in own)

    def listing(self, run: Run, suite: SuiteConfig, with_jobs: bool = False) -> RunListing:
        if run.id in self.unopened:
            return RunListing(run, [], [])
        artifacts = self._listed(run, suite)
        wanted = label_artifacts((a.name for a in artifacts), suite.artifact)
        by_job = any(platform.job for platform in suite.platforms.values()) or suite.exclude_jobs
        may_rerun = with_jobs or "suspects" in self.context.live.config.rerun
        troubled = run.attempt > 1 or run.conclusion != "success" or may_rerun
        needs_jobs = by_job or (wanted and troubled) or any(label.job for label in wanted.values())
        return RunListing(run, artifacts, self.jobs(run) if needs_jobs else [])

    def listed_state(self, run: Run, suite: SuiteConfig) -> object:
        """Gives a value that changes whenever a run's artifacts or jobs do."""
        listing = self.listing(run, suite)
        artifacts = sorted((a.id, a.name, a.expired, a.unlisted) for a in listing.artifacts)
        unread = [
            c.artifact.id for c in choose_artifacts([listing], suite) if self._skips(c, suite)
        ]
        return run.id, run.attempt, run.status, run.conclusion, artifacts, unread, listing.jobs

    def manifest(
        self, run: Run, name: str, suite: SuiteConfig, baseline_on: str | None = None
    ) -> Manifest:
        """Gives what the run holds for a suite, or as a baseline on one platform. It is stored."""
        if not self.listing(run, suite).artifacts:
            return Manifest()
        stored = self.context.store.values.manifest(name, run.id, baseline_on)
        key = self.context.inputs_key(suite, self.listed_state(run, suite))
        made_from, manifest = stored.get() or ("", Manifest())
        if made_from != key:
            uploaded = self.artifacts_of([run], name, suite, baseline_on)
            is_whole = baseline_on is None
            manifest = manifest_of(uploaded) if is_whole else baseline_manifest(uploaded, suite)
            if self.is_settled:
                stored.set((key, manifest), self.context.now)
        if manifest.failing:
            self.with_failing_tests.add(run.id)
        return manifest

    def has_delivered(self, run: Run, suite: SuiteConfig) -> bool:
        """Whether its results are in. If the config names its test jobs, only those must end."""
        globs = {name: platform.job for name, platform in suite.platforms_of(run).items()}
        if run.finished or not globs or not all(globs.values()):
            return run.finished
        listing = self.listing(run, suite)
        named = list(itertools.chain(*globs.values()))
        jobs = [job for job in listing.latest_jobs(suite) if matches(named, job.name)]
        # Test jobs appear only once their build has ended.
        tested = {label.platform for job in jobs if (label := job_label(run, job, suite))}
        chosen = choose_artifacts([listing], suite)
        tested |= {choice.label.platform for choice in chosen}
        restarting = any(choice.stale for choice in chosen)
        return all(job.finished for job in jobs) and globs.keys() <= tested and not restarting

    def artifacts_of(
        self,
        runs: Sequence[Run],
        suite_name: str,
        suite: SuiteConfig,
        only: str | None = None,
        named_like: Collection[str] | None = None,
        with_jobs: bool = False,
    ) -> RunArtifacts:
        """Reads the runs' artifacts: `only` one platform's, or those `named_like` results.

        A green run's jobs cost a request, and are listed only `with_jobs`.
        """
        listings = [self.listing(run, suite, with_jobs) for run in runs]
        chosen = [
            choice
            for choice in choose_artifacts(listings, suite)
            if only in (None, choice.label.platform)
        ]
        if named_like is not None and not suite.artifact:
            names = [stable_name(choice.artifact.name) for choice in chosen]
            wanted = [name in named_like or role_of(name) == "results" for name in names]
            chosen = list(itertools.compress(chosen, wanted))
        uploaded, empty = RunArtifacts(), WithoutResults(self.context, self._options(suite))
        chosen = [choice for choice in chosen if not self._skips(choice, suite)]
        read = [
            ParsedArtifact(c.artifact.name, c.label, found, f"{c.artifact.name}/", c.url, c.age)
            for c, found in zip(chosen, self._read(chosen, suite), strict=True)
        ]
        for choice, whole, parsed in zip(chosen, read, without_repeated_output(read), strict=True):
            name, contents = parsed.name, parsed.contents
            self._missed_an_artifact |= contents.has_gap("unavailable", "damaged")
            if contents.has_gap("unavailable"):
                self._ask_again(
                    choice, matters=bool(suite.artifact) or role_of(name) != "by_product"
                )
            elif not suite.artifact:
                empty.learn(choice, whole.contents)
            if not suite.artifact and (why := why_unread(name, contents)):
                uploaded.notes.append(Note(name, f"passed over: {why}"))
            own = without_others_tables(contents, name, suite, self.context.live.config)
            if (share := share_of(suite_name, suite, name, own)) is not None:
                share = Contents(gaps=[Gap(None, _STALE)]) if choice.stale else share
                if not choice.age and share.cases.select(failing().any()).item():
                    self.with_failing_tests.add(choice.run.id)
                uploaded.chosen.append(choice)
                uploaded.parsed.append(replace(parsed, contents=share))
        if any(choice.label.pytorch for choice in uploaded.chosen):
            for run, job, label in promised_shards(listings, suite):
                if only in (None, label.platform):
                    uploaded.expected.append(label)
                    if job.failed and (log := self.logs.read(run, job).pytorch_log):
                        uploaded.logs.append(JobLog(job.name, label, log, job.url))
        return uploaded.with_reruns_settled()

    def bucket(self, suite: SuiteConfig) -> Bucket | None:
        url = self.context.policy.stores.get((suite.store or "").lower().replace("_", "-"))
        return Bucket(url) if url else None

    def _skips(self, choice: ChosenArtifact, suite: SuiteConfig) -> bool:
        return not suite.artifact and WithoutResults(self.context, self._options(suite)).has(choice)

    def _listed(self, run: Run, suite: SuiteConfig) -> list[Artifact]:
        key = run.id, suite.store
        if key not in self._artifacts:
            listed = self.context.github.actions.artifacts(run.id)
            if bucket := self.bucket(suite):
                listed += bucket.artifacts(self.context.github.repo.full_name, run.id)
            ids = {artifact.id for artifact in listed}
            stored = self.context.store.artifacts.of_run(run.id)
            kept = [artifact for artifact in stored if artifact.id not in ids]
            self._artifacts[key] = listed + [a for a in kept if bucket or not a.in_bucket]
        return self._artifacts[key]

    def _ask_again(self, choice: ChosenArtifact, matters: bool) -> None:
        what, run = f"artifact {choice.artifact.id}", choice.run
        if matters and self.context.late.note(what, run.id, "a download", _DOWNLOAD_PATIENCE):
            self.undelivered.add(run.id)

    def _options(self, suite: SuiteConfig) -> ReadOptions:
        return ReadOptions(suite.files, suite.csv, self.context.policy.limits)

    def _read(self, chosen: Sequence[ChosenArtifact], suite: SuiteConfig) -> list[Contents]:
        if not chosen:
            return []
        options, allowance = self._options(suite), self._allowances[chosen[0].run.sha]

        def read(wanted: list[tuple[int, Artifact]]) -> list[Contents]:
            keys = [(artifact.id, artifact_key(options)) for _, artifact in wanted]
            new = {
                key: each
                for key, each in zip(keys, wanted, strict=True)
                if key not in self._contents
            }
            found = contents_of(
                self.context,
                list(new.values()),
                options,
                self.bucket(suite),
                self.downloads,
                allowance,
            )
            if allowance.is_spent:
                return [allowance.refusal()] * len(keys)
            self._contents.update(zip(new, found, strict=True))
            return [self._contents[key] for key in keys]

        found = read([(choice.run.id, choice.artifact) for choice in chosen])
        for number, choice in enumerate(chosen):
            if choice.spare and not found[number].has_results:
                [found[number]] = read([(choice.run.id, choice.spare)])
        return found


def _workflow(context: Context, file: str, branch: str) -> Workflow | None:
    """Loads the workflow's file as that branch has it."""
    return load_workflow(partial(context.github.code.file, ref=branch), file, context.policy.limits)


class LogReader:
    """Reads each failed job's log once."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._rules = context.live.config.triage.rules
        self._key = diagnosis_key(self._rules)
        self._read: dict[int, JobReading] = {}
        # GitHub failed to give a log, so the next look may find more.
        self.missed = False

    def read(
        self, run: Run, job: Job, passing: Callable[[], Job | None] = lambda: None
    ) -> JobReading:
        """Diagnoses a job. `passing` finds it in a green run, whose lines are then set aside."""
        if job.id not in self._read:
            self._read[job.id] = self._stored(job, self._key) or self._fetch(run, job, passing)
        return self._read[job.id]

    def _stored(self, job: Job, key: str | None = None) -> JobReading | None:
        return self._context.store.diagnoses.get(job, key)

    def _fetch(self, run: Run, job: Job, passing: Callable[[], Job | None]) -> JobReading:
        context = self._context
        log = self._log(run, job)
        if not log and (older := self._stored(job)):
            return older
        green = passing() if log else None
        green_log = self._log(run, green, awaited=False) if green else b""
        diagnosis = diagnose(
            log or b"",
            passing=green_log or None,
            annotations=() if run.is_sent else context.github.checks.failure_messages(job.id),
            step=job.failed_step,
            step_ended=job.failed_at,
            failed=True,
            rules=self._rules,
        )
        pytorch = read_pytorch_log(log) if log and is_pytorch_log(log) else None
        reading = JobReading(diagnosis, pytorch)
        if log is not None and green_log is not None:
            trusted = is_trusted(run, context.live.config.trusted_actors(), context.own_login)
            context.store.diagnoses.put(run, job, self._key, reading, trusted)
        return reading

    def _log(self, run: Run, job: Job, awaited: bool = True) -> bytes | None:
        """Downloads a log. None means that it may yet come. Unless `awaited`, a 404 is final."""
        context, what = self._context, f"log of job {job.id}"
        try:
            log = context.github.actions.log(job.id, context.policy.limits.log_bytes)
        except UnavailableError:
            context.late.note(what, run.id)
            self.missed = True
            return None
        recent = context.now - (run.updated_at or run.created_at) < _RECENT
        if log is None and not (awaited and recent and context.late.note(what, run.id)):
            return b""
        return log
