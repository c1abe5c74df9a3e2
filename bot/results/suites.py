"""Which suite an artifact's contents go to, where no config says."""

from dataclasses import replace

from bot.config.schema import SuiteConfig, sorts_by_content
from bot.model.notices import Gap, Note
from bot.model.results import Contents
from bot.results.names import names_benchmarks, names_build_output


def share_of(name: str, suite: SuiteConfig, artifact: str, contents: Contents) -> Contents | None:
    """None where the artifact is nothing to this suite."""
    if not suite.artifact and not _worth_reporting(artifact, contents):
        return None
    if not sorts_by_content(name, suite):
        return contents

    def is_ours(notice: Gap | Note) -> bool:
        return _suite_of(notice.file, artifact, contents) == name

    share = replace(
        contents,
        gaps=list(filter(is_ours, contents.gaps)),
        notes=list(filter(is_ours, contents.notes)),
    )
    if name == "tests":
        share = replace(share, measurements=(), versions={})
    else:
        share = replace(share, cases=contents.cases.clear(), reports={}, logs={})
    empty = not (contents.has_results or contents.gaps or contents.versions or contents.logs)
    lands_here = empty and _suite_of(None, artifact, contents) == name
    holds = share.has_results or share.gaps or share.versions or share.logs
    return share if holds or lands_here else None


def _worth_reporting(artifact: str, contents: Contents) -> bool:
    if contents.has_results or contents.reports or contents.logs or contents.versions:
        return True
    damaged = bool(contents.gaps) or not contents.files
    return damaged and not names_build_output(artifact)


def _suite_of(file: str | None, artifact: str, contents: Contents) -> str:
    if file and (file in contents.reports or file.lower().endswith(".xml")):
        return "tests"
    if contents.measurements or (names_benchmarks(artifact) and not contents.reports):
        return "benchmarks"
    return "benchmarks" if file and names_benchmarks(file) else "tests"
