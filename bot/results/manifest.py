"""Builds a run's manifest from its artifacts."""

import zlib
from dataclasses import replace
from itertools import chain, starmap

import polars as pl

from bot.config.schema import SuiteConfig
from bot.formats.records import CAPTURED
from bot.model.manifest import MOST_NAMES, Manifest, MeasuringJob, Part, UploadingJob
from bot.model.tests import ever_failed, failing
from bot.results.missing import gaps_as_baseline
from bot.results.names import names_benchmarks, words
from bot.results.pytorch import name_in_log
from bot.results.run_artifacts import RunArtifacts
from bot.triage.failures import error_lines, parts_of
from bot.triage.fingerprints import line_checksum

_MOST_READ = 50


def measuring_jobs(uploaded: RunArtifacts) -> list[MeasuringJob]:
    """Finds each benchmark's job, where names leave no doubt: a wrong re-run costs as much."""
    found = []
    for choice, parsed in zip(uploaded.chosen, uploaded.parsed, strict=True):
        if choice.age or not (names := frozenset(m.name for m in parsed.contents.measurements)):
            continue
        jobs = [job for job in choice.jobs if names_benchmarks(job.name)] or list(choice.jobs)
        for word in words(choice.artifact.name):
            jobs = [job for job in jobs if word in words(job.name)] or jobs
        if len(jobs) == 1:
            found.append(MeasuringJob(choice.run, jobs[0], choice.label.platform, names))
    return found


def manifest_of(uploaded: RunArtifacts) -> Manifest:
    """Lists what the artifacts of one run hold, without merging them."""
    current = [artifact for artifact in uploaded.parsed if not artifact.age]
    in_reports = (name for a in current for name in a.contents.cases.filter(failing())["name"])
    logs = [
        *(j.log for j in uploaded.logs),
        *(g for a in current for g in a.contents.logs.values()),
    ]
    return Manifest(
        _parts(uploaded),
        uploaded=frozenset(uploaded.platforms()),
        benchmarks=_checksums(uploaded),
        failing=frozenset([*in_reports, *(name_in_log(f) for log in logs for f in log.failures)]),
        uploaders=uploading_jobs(uploaded),
        measuring_jobs=measuring_jobs(uploaded),
        notes=uploaded.notes,
    )


def baseline_manifest(uploaded: RunArtifacts, suite: SuiteConfig) -> Manifest:
    """Lists what one platform of a run holds, with the gaps that keep it from being a baseline."""
    # Merging is costly. Unless tests are counted or left out, one from each file tells as much.
    if not (any(suite.expect.values()) or suite.exclude_files or suite.exclude_classes):
        samples = [
            replace(a, contents=replace(a.contents, cases=a.contents.cases.unique("source")))
            for a in uploaded.parsed
        ]
        uploaded = replace(uploaded, parsed=samples)
    results = uploaded.results(suite)
    gaps = gaps_as_baseline(results, suite)
    parts, benchmarks = _parts(uploaded), _checksums(uploaded)
    return replace(results.manifest, parts=parts, benchmarks=benchmarks, gaps=gaps)


def _parts(uploaded: RunArtifacts) -> list[Part]:
    return [Part(a.label, a.name, has_results=a.contents.has_results) for a in uploaded.parsed]


def _checksums(uploaded: RunArtifacts) -> dict[str, set[int]]:
    """Gives, by platform, a checksum of each benchmark's name."""
    found: dict[str, set[int]] = {}
    for artifact in (each for each in uploaded.parsed if not each.age):
        names = {f"{m.group}\0{m.name}\0{m.case}" for m in artifact.contents.measurements}
        checksums = {zlib.crc32(name.encode(errors="replace")) for name in names}
        found.setdefault(artifact.label.platform, set()).update(checksums)
    return found


def uploading_jobs(uploaded: RunArtifacts) -> list[UploadingJob]:
    logged = {log.label.job for log in uploaded.logs if log.log.failures}
    logged |= {
        a.label.job for a in uploaded.parsed if any(g.failures for g in a.contents.logs.values())
    }
    uploaders = []
    for choice, parsed in zip(uploaded.chosen, uploaded.parsed, strict=True):
        red = [job for job in choice.jobs if job.failed]
        if red and not choice.age:
            contents = parsed.contents
            names = {*contents.cases.filter(failing())["name"].head(MOST_NAMES)}
            names |= {m.name for m in contents.measurements if m.status in ("failed", "wrong")}
            wrong = contents.cases.filter(ever_failed()).head(MOST_NAMES)
            outputs = wrong.filter(pl.col("text").str.contains(CAPTURED, literal=True))
            errors = starmap(error_lines, outputs.select("message", "text").rows())
            inner = {part.name for lines in errors for part in parts_of(lines)} - {""}
            every = frozenset({*names, *wrong["name"], *inner})
            places = frozenset(filter(None, (*wrong["class"], *wrong["path"])))
            texts = filter(None, chain(*wrong.head(_MOST_READ).select("message", "text").rows()))
            said = frozenset(map(line_checksum, {n for text in texts for n in text.splitlines()}))
            alone, label, failures = len(red) == 1, choice.label, frozenset(names)
            uploaders += [
                UploadingJob(job, label, failures, alone, job.id in logged, every, places, said)
                for job in red
            ]
    return uploaders
