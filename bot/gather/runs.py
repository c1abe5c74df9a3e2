"""Runs as a suite sees them. Everything is fetched at most once for one look."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from functools import partial

from bot.artifacts.bucket import Bucket
from bot.config.schema import SuiteConfig
from bot.config.workflows import Workflow, load_workflow
from bot.formats.contents import ReadOptions
from bot.gather.artifacts import contents_of
from bot.gather.barren import BarrenArtifacts
from bot.gather.cache_keys import artifact_key
from bot.gather.context import Context
from bot.gather.logs import LogReader
from bot.github.transport import PAGE_SIZE
from bot.model.ci import Artifact, Job, Run
from bot.model.globs import matches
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
from bot.results.left_out import without_others_tables
from bot.results.names import label_artifacts, lasting_name
from bot.results.run_artifacts import RunArtifacts
from bot.results.suites import is_by_product, promises_results, share_of, why_unread

_STALE = "it is from before its job was started again, and no newer one has arrived"
_REPORTED = ("success", "failure", "neutral", "action_required")
# After this long, a download that still fails is a gap until it succeeds.
_DOWNLOAD_PATIENCE = timedelta(minutes=1)


class RunReader:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.logs = LogReader(context)
        self._artifacts: dict[tuple[int, str | None], list[Artifact]] = {}
        self._jobs: dict[int, list[Job]] = {}
        self._workflows: dict[tuple[str, str], Workflow | None] = {}
        self._contents: dict[tuple[str, str], Contents] = {}
        self.with_failing_tests: set[int] = set()
        # By run, the artifacts that could not be read and that nothing says held results.
        self._unread: dict[int, dict[str, str]] = {}
        # The runs with an artifact that may hold results, and whose download fails for now.
        self.undelivered: set[int] = set()
        # Runs that are going beside many others. Their jobs and artifacts can wait for their end.
        self.unopened: set[int] = set()
        self._missed_an_artifact = False

    @property
    def missed_a_download(self) -> bool:
        """An artifact or a log did not arrive whole, so the next look may find more."""
        return self._missed_an_artifact or self.logs.missed

    def jobs(self, run: Run) -> list[Job]:
        """Reporter actions' checks are listed too. They stay if nothing else says why it failed."""
        if run.id not in self._jobs:
            self._jobs[run.id] = self.context.github.actions.jobs(run.id)
        real = [job for job in self._jobs[run.id] if not (job.bare and job.conclusion in _REPORTED)]
        failed = any(job.failed for job in RunListing(run, (), real).latest_jobs())
        explained = run.conclusion != "failure" or failed or run.id in self.with_failing_tests
        return real if explained else self._jobs[run.id]

    def latest_jobs(self, run: Run) -> list[Job]:
        return RunListing(run, (), self.jobs(run)).latest_jobs()

    def workflow(self, file: str, branch: str) -> Workflow | None:
        """The workflow's file as that branch has it."""
        if (file, branch) not in self._workflows:
            read = partial(self.context.github.code.file, ref=branch)
            self._workflows[file, branch] = load_workflow(read, file, self.context.policy.limits)
        return self._workflows[file, branch]

    def green_runs_like(self, run: Run) -> Iterator[Run]:
        """The latest of its workflow and event, newest first, which show what to expect of it."""
        return (other for other in self._runs_like(run) if other.trustworthy_green)

    def _runs_like(self, run: Run) -> Iterator[Run]:
        """One list often serves every workflow."""
        every = self.context.runs.of_event(run.event, None)
        own = {other.id: other for other in every if other.workflow_id == run.workflow_id}
        yield from own.values()
        if len(every) >= PAGE_SIZE:
            more = self.context.runs.of_event(run.event, run.workflow_id)
            yield from (other for other in more if other.id not in own)

    def notes(self, runs: Sequence[Run]) -> list[Note]:
        unread = {name: why for run in runs for name, why in self._unread.get(run.id, {}).items()}
        return [Note(name, f"passed over: {why}") for name, why in sorted(unread.items())]

    def listing(self, run: Run, suite: SuiteConfig) -> RunListing:
        if run.id in self.unopened:
            return RunListing(run, [], [])
        artifacts = self._listed(run, suite)
        wanted = label_artifacts((a.name for a in artifacts), suite.artifact)
        by_job = any(platform.job for platform in suite.platforms.values()) or suite.exclude_jobs
        may_rerun = "suspects" in self.context.live.config.rerun
        troubled = run.attempt > 1 or run.conclusion != "success" or may_rerun
        needs_jobs = by_job or (wanted and troubled) or any(label.job for label in wanted.values())
        return RunListing(run, artifacts, self.jobs(run) if needs_jobs else [])

    def listed_platforms(self, run: Run, suite: SuiteConfig) -> set[str]:
        """By the names of its artifacts, none of which is opened."""
        return {c.label.platform for c in choose_artifacts([self.listing(run, suite)], suite)}

    def has_delivered(self, run: Run, suite: SuiteConfig) -> bool:
        """Where the config names its test jobs, a run's other jobs need not be waited for."""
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
        only: Collection[str] | None = None,
        named_like: Collection[str] | None = None,
    ) -> RunArtifacts:
        """`only` spares the downloads of other platforms, and `named_like` those of by-products."""
        listings = [self.listing(run, suite) for run in runs]
        chosen = [
            p for p in choose_artifacts(listings, suite) if only is None or p.label.platform in only
        ]
        if named_like is not None and not suite.artifact:
            names = [lasting_name(choice.artifact.name) for choice in chosen]
            wanted = [name in named_like or promises_results(name) for name in names]
            chosen = list(itertools.compress(chosen, wanted))
        uploaded, barren = RunArtifacts(), BarrenArtifacts(self.context, self._options(suite))
        chosen = [choice for choice in chosen if suite.artifact or not barren.has(choice)]
        for choice, contents in zip(chosen, self._read(chosen, suite), strict=True):
            name = choice.artifact.name
            self._missed_an_artifact |= contents.has_gap("unavailable", "damaged")
            if contents.has_gap("unavailable"):
                self._ask_again(choice, matters=bool(suite.artifact) or not is_by_product(name))
            elif not suite.artifact:
                barren.learn(choice, contents)
            if not suite.artifact and (why := why_unread(name, contents)):
                self._unread.setdefault(choice.run.id, {})[name] = why
            own = without_others_tables(contents, name, suite, self.context.live.config)
            if (share := share_of(suite_name, suite, name, own)) is not None:
                share = Contents(gaps=[Gap(None, _STALE)]) if choice.stale else share
                if not choice.age and share.cases.select(failing().any()).item():
                    self.with_failing_tests.add(choice.run.id)
                uploaded.chosen.append(choice)
                uploaded.parsed.append(
                    ParsedArtifact(name, choice.label, share, f"{name}/", choice.url, choice.age)
                )
        if any(choice.label.pytorch for choice in uploaded.chosen):
            for run, job, label in promised_shards(listings, suite):
                if only is None or label.platform in only:
                    uploaded.expected.append(label)
                    if job.failed and (log := self.logs.read(run, job).pytorch_log):
                        uploaded.logs.append(JobLog(job.name, label, log, job.url))
        return uploaded.with_rivals_settled()

    def bucket(self, suite: SuiteConfig) -> Bucket | None:
        url = self.context.policy.stores.get((suite.store or "").lower().replace("_", "-"))
        return Bucket(url) if url else None

    def _listed(self, run: Run, suite: SuiteConfig) -> list[Artifact]:
        key = run.id, suite.store
        if key not in self._artifacts:
            listed = self.context.github.actions.artifacts(run.id)
            if bucket := self.bucket(suite):
                listed += bucket.artifacts(self.context.github.repo.full_name, run.id)
            ids = {artifact.id for artifact in listed}
            stored = self.context.store.artifacts.of_run(run.id) if self.context.store else []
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
        options = self._options(suite)

        def read(wanted: list[tuple[int, Artifact]]) -> list[Contents]:
            keys = [(artifact.id, artifact_key(options)) for _, artifact in wanted]
            new = {
                key: each
                for key, each in zip(keys, wanted, strict=True)
                if key not in self._contents
            }
            found = contents_of(self.context, list(new.values()), options, self.bucket(suite))
            self._contents.update(zip(new, found, strict=True))
            return [self._contents[key] for key in keys]

        found = read([(choice.run.id, choice.artifact) for choice in chosen])
        for number, choice in enumerate(chosen):
            if choice.spare and not found[number].has_results:
                [found[number]] = read([(choice.run.id, choice.spare)])
        return found
