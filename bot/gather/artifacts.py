"""What artifacts hold: from the store if they were read before, and else downloaded."""

import codecs
import hashlib
import shutil
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from weakref import WeakValueDictionary

from bot.artifacts.allowance import Allowance
from bot.artifacts.archives import Entry, entries
from bot.artifacts.bucket import Bucket, BucketError
from bot.artifacts.read import read_artifacts
from bot.config.schema import CsvTable, TriageRule
from bot.formats.contents import ReadOptions
from bot.formats.registry import format_versions
from bot.gather.context import TO_EVALUATE, Context
from bot.github.actions import Actions
from bot.github.errors import NotFoundError, TooLargeError, UnavailableError
from bot.model.builds import NO_FILES
from bot.model.ci import Artifact
from bot.model.globs import file_captures
from bot.model.limits import MIB, Limits, size, variable
from bot.model.notices import Gap
from bot.model.results import Contents
from bot.model.stored import digest
from bot.results.attempts import ChosenArtifact
from bot.results.names import role_of, stable_name
from bot.results.nested import only_files
from bot.results.suites import is_worth_reporting
from bot.triage.rules import built_in_rules

_DOWNLOADS = 4
# Downloads wait on disk until they are read, this much at a time.
_BATCH_BYTES = 512 * MIB
_EXPIRED = Gap(None, "the artifact has expired", kind="expired")
_UNAVAILABLE = Gap(None, "it is listed, but its download fails", kind="unavailable")
_CUT_OFF = Gap(
    None, "the download is cut off or damaged: it does not match GitHub's digest", kind="damaged"
)
_NOT_A_ZIP = Gap(None, "the download is damaged: it is not a zip", kind="damaged")
_LIKE_RESULTS = (b"<?xml", b"<test", b"{", b"[", b"TAP ", b"\x1f\x8b")
# By run id, so that one process reads a run's artifacts once.
_READING: "WeakValueDictionary[int, threading.Lock]" = WeakValueDictionary()

Wanted = tuple[int, Artifact]
_LARGE = MIB
# What an artifact holds can change, so one is read now and then.
_BELIEVED_FOR = timedelta(days=1)
_READING_LIMITS = (
    *("inflated_bytes", "file_bytes", "files", "archive_depth"),
    *("file_items", "measurements", "xml_depth"),
)
_VERSION_1_LIMITS = (
    *("webhook_bytes", "artifact_bytes", *_READING_LIMITS),
    *("yaml_bytes", "yaml_depth", "yaml_nodes", "log_bytes", "commands_per_minute"),
)


def contents_of(
    context: Context,
    wanted: Sequence[Wanted],
    options: ReadOptions,
    bucket: Bucket | None,
    keep_in: Path | None,
    allowance: Allowance,
) -> list[Contents]:
    """Reads artifacts, or their stored copies. `wanted` pairs each with its run's id."""
    copies, limit = ParsedCopies(context, options), options.limits.artifact_bytes
    found: dict[str, Contents] = {}
    batches: list[list[Wanted]] = [[]]
    context.memory.reserve(TO_EVALUATE * sum(a.size for _, a in wanted if a.size <= limit))
    for run_id, artifact in wanted:
        if allowance.is_spent:
            break
        if (contents := copies.current(artifact)) is not None:
            found[artifact.id] = allowance.admit(contents)
        elif (is_gone := artifact.expired or artifact.unlisted) or artifact.size > limit:
            gap = _EXPIRED if is_gone else _too_large(limit)
            found[artifact.id] = allowance.admit(copies.older(artifact) or Contents(gaps=[gap]))
        else:
            if sum(waiting.size for _, waiting in batches[-1]) > _BATCH_BYTES:
                batches.append([])
            batches[-1].append((run_id, artifact))
    for batch in filter(None, batches):
        if not allowance.is_spent:
            found |= _read_and_keep(context, batch, options, bucket, keep_in, allowance)
    return [allowance.refusal() if allowance.is_spent else found[a.id] for _, a in wanted]


def _read_and_keep(
    context: Context,
    batch: list[Wanted],
    options: ReadOptions,
    bucket: Bucket | None,
    keep_in: Path | None,
    allowance: Allowance,
) -> dict[str, Contents]:
    """Reads each artifact once, and stores a copy.

    A run that ends is wanted at once by its commit, by history and by every pull request.
    """
    copies = ParsedCopies(context, options)
    with _READING.setdefault(batch[0][0], threading.Lock()):
        meanwhile = ((a.id, copies.current(a)) for _, a in batch if not allowance.is_spent)
        found = {name: allowance.admit(copy) for name, copy in meanwhile if copy is not None}
        batch = [(run_id, artifact) for run_id, artifact in batch if artifact.id not in found]
        read = _read(
            context, [artifact for _, artifact in batch], options, bucket, keep_in, allowance
        )
        for (run_id, artifact), contents in zip(batch, read, strict=True):
            if allowance.is_spent:
                break
            # The next transfer may be sound.
            if contents.has_gap("expired", "unavailable", "damaged", "too_large"):
                contents = allowance.admit(copies.older(artifact) or contents)
            else:
                copies.keep(run_id, artifact, contents)
            found[artifact.id] = contents
    return found


def _read(
    context: Context,
    artifacts: list[Artifact],
    options: ReadOptions,
    bucket: Bucket | None,
    keep_in: Path | None,
    allowance: Allowance,
) -> list[Contents]:
    with tempfile.TemporaryDirectory(prefix="paritybot-") as folder:

        def fetch(number: int) -> tuple[list[Entry], list[Gap]]:
            artifact, path = artifacts[number], Path(folder, str(number))
            source = bucket if artifact.in_bucket and bucket else context.github.actions
            if problem := download(source, artifact, path, options.limits.artifact_bytes):
                return [], [problem]
            if keep_in:
                shutil.copyfile(path, kept_as(keep_in, artifact))
            return entries(path, artifact.name, options.limits)

        with ThreadPoolExecutor(_DOWNLOADS) as pool:
            fetched = list(pool.map(fetch, range(len(artifacts))))
        # A server has webhooks and small pull requests to answer meanwhile.
        is_server = context.app_id is not None
        read = read_artifacts(
            [found for found, _ in fetched],
            options,
            allowances=[allowance] * len(fetched),
            stays_free=is_server,
        )
    return [
        replace(
            contents, gaps=[*(gaps or _no_results(artifact, contents, options)), *contents.gaps]
        )
        for artifact, contents, (_, gaps) in zip(artifacts, read, fetched, strict=True)
    ]


def kept_as(folder: Path, artifact: Artifact) -> Path:
    return folder / digest(artifact.id, 32)


def _no_results(artifact: Artifact, contents: Contents, options: ReadOptions) -> list[Gap]:
    """Gives the gap for another CI's job that meant to send results, and had none."""
    if artifact.found_no_files and not contents.has_results:
        return [Gap(None, "its job found no files to send", about=NO_FILES)]
    holds = contents.has_results or contents.gaps or contents.reports or contents.versions
    # A suite that names its files may have passed over another suite's.
    if artifact.promises_results and not (holds or contents.logs or options.files):
        return [Gap(None, "none of the files that its job sent holds results", about=NO_FILES)]
    return []


def download(source: Bucket | Actions, artifact: Artifact, path: Path, limit: int) -> Gap | None:
    """Downloads an artifact, and gives what went wrong. A damaged transfer gets a second try."""
    for _ in range(2):
        try:
            with path.open("w+b") as target:
                source.download(artifact, target, limit)
                target.seek(0)
                digest = f"sha256:{hashlib.file_digest(target, 'sha256').hexdigest()}"
        except NotFoundError as error:
            return _EXPIRED if error.status == 410 else _UNAVAILABLE
        except BucketError:
            raise
        except UnavailableError:
            return _UNAVAILABLE
        except TooLargeError:
            return _too_large(limit)
        if not path.stat().st_size:
            return Gap(None, "the artifact is empty")
        if artifact.digest in (None, digest):
            return _not_an_artifact(artifact, path)
    return _CUT_OFF


def _not_an_artifact(artifact: Artifact, path: Path) -> Gap | None:
    """Gives a gap for an error page. A file that was uploaded as it is may be anything."""
    with path.open("rb") as stream:
        start = stream.read(100).lstrip(codecs.BOM_UTF8).lstrip()
    suffix = Path(artifact.name).suffix
    if start.startswith(b"PK") or (suffix[1:].isalpha() and suffix != ".zip"):
        return None
    as_uploaded = artifact.digest and suffix != ".zip"
    if as_uploaded and (start.startswith(_LIKE_RESULTS) or role_of(artifact.name) != "results"):
        return None
    return _NOT_A_ZIP


def _too_large(limit: int) -> Gap:
    message = f"not read: larger than the limit of {size(limit)} ({variable('artifact_bytes')})"
    return Gap(None, message, kind="too_large")


@dataclass(frozen=True)
class ParsedCopies:
    """Which stored copy of an artifact will do."""

    context: Context
    options: ReadOptions

    def current(self, artifact: Artifact) -> Contents | None:
        """Finds the copy that today's readers made."""
        return self._get(artifact, artifact_key(self.options))

    def older(self, artifact: Artifact) -> Contents | None:
        """Finds a copy by other readers or for another config, where the artifact is gone."""
        keys = self.context.store.artifacts.keys_of(artifact)
        unfiltered = replace(self.options, files=())
        for key in sorted(keys, key=lambda key: not asks_the_same(key, self.options)):
            same, whole = asks_the_same(key, self.options), asks_the_same(key, unfiltered)
            # One that may lack files that are asked for now would make their tests seem new.
            if same is False and not whole:
                continue
            if (contents := self._get(artifact, key)) is None:
                continue
            if same or not self.options.files:
                return contents
            if wanted := self._wanted_part(contents):
                return wanted
        return None

    def keep(self, run_id: int, artifact: Artifact, contents: Contents) -> None:
        key = artifact_key(self.options)
        self.context.store.artifacts.put(run_id, artifact, key, contents, self.context.now)

    def _get(self, artifact: Artifact, key: str) -> Contents | None:
        return self.context.store.artifacts.get(artifact, key, self.context.now)

    def _wanted_part(self, contents: Contents) -> Contents | None:
        matched = [
            {name for name in contents.files if file_captures([pattern], name) is not None}
            for pattern in self.options.files
        ]
        if not all(matched):
            return None
        return only_files(contents, {None, *(name for names in matched for name in names)})


@dataclass(frozen=True)
class WithoutResults:
    """Large artifacts that have never held results, which no commit need download again."""

    context: Context
    options: ReadOptions

    def has(self, choice: ChosenArtifact) -> bool:
        """Whether the artifact can be left unread.

        A red run's is read unless its name explains it, since it may tell what failed.
        """
        store, name = self.context.store, choice.artifact.name
        if choice.artifact.size < _LARGE or role_of(name) == "results":
            return False
        if choice.run.conclusion not in (None, "success") and role_of(name) != "by_product":
            return False
        since = self.context.now - _BELIEVED_FOR
        was_empty = store.values.had_no_results(*_name(choice), artifact_key(self.options)).get(
            since
        )
        return bool(was_empty) and not store.values.had_results(*_name(choice)).get()

    def learn(self, choice: ChosenArtifact, contents: Contents) -> None:
        """Records whether the artifact held results.

        A red run may have lost its results, and a fork's can be made to.
        """
        store, run, name = self.context.store, choice.run, choice.artifact.name
        if role_of(name) == "results":
            return
        if is_worth_reporting(name, contents):
            store.values.had_results(*_name(choice)).first("yes", self.context.now)
            return
        telling = role_of(name) == "by_product" or (run.conclusion == "success" and not run.forked)
        large = _LARGE <= choice.artifact.size <= self.options.limits.artifact_bytes
        if telling and large and not (choice.artifact.expired or run.is_sent):
            store.values.had_no_results(*_name(choice), artifact_key(self.options)).set(
                "yes", self.context.now
            )


def _name(choice: ChosenArtifact) -> tuple[str, str]:
    return stable_name(choice.artifact.name), choice.run.workflow


def artifact_key(options: ReadOptions) -> str:
    """Gives a parsed artifact's key: what the config asks for, then how it was read."""
    limits = {name: getattr(options.limits, name) for name in _READING_LIMITS}
    return f"{_asked_for(options)}/{digest([format_versions(), limits])}"


def asks_the_same(key: str, options: ReadOptions) -> bool | None:
    """Whether a copy was read for this config. None where its key does not tell."""
    if "/" in key:
        return key.partition("/")[0] == _asked_for(options)
    return key in version_1_keys(options) or None


def version_1_keys(options: ReadOptions) -> list[str]:
    """Gives the keys that version 1 used: a hash of Python's spelling of the options."""
    keys = []
    for limits in (options.limits, Limits()):
        listed = ", ".join(f"{name}={getattr(limits, name)}" for name in _VERSION_1_LIMITS)
        table = _spelled(options.table) if options.table else None
        text = f"(1, ReadOptions(files={options.files!r}, table={table}, limits=Limits({listed})))"
        keys.append(hashlib.sha256(text.encode()).hexdigest()[:16])
    return keys


def diagnosis_key(rules: Sequence[TriageRule]) -> str:
    own = [[rule.pattern, rule.cause, rule.category, rule.next_step] for rule in rules]
    return digest([digest(built_in_rules()), own])


def _asked_for(options: ReadOptions) -> str:
    return digest([options.files, options.table and options.table.model_dump(mode="json")])


def _spelled(table: CsvTable) -> str:
    values = ", ".join(
        f"{name!r}: CsvValue(unit={value.unit!r}, better={value.better!r})"
        for name, value in table.values.items()
    )
    return f"CsvTable(key={table.key!r}, values={{{values}}}, decimal={table.decimal!r})"
