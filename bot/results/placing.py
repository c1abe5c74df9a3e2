"""Where one file of an artifact belongs."""

from bot.config.schema import SuiteConfig
from bot.formats.pytorch.layout import in_pytorch_layout, launched_module
from bot.model.globs import file_captures
from bot.model.results import ParsedArtifact


def platform_and_group(
    artifact: ParsedArtifact, source: str, suite: SuiteConfig, own: str = ""
) -> tuple[str, str]:
    """`own` is the group that the file names itself. Only the config overrules it."""
    captured = (suite.files and file_captures(suite.files, source)) or {}
    configured = any("{group}" in pattern for pattern in suite.artifact)
    group = captured.get("group") or (own if own and not configured else artifact.label.group)
    return artifact.label.platform or captured.get("platform", ""), suite.fold.get(group, group)


def test_files(artifact: ParsedArtifact) -> dict[str, str]:
    """Each report that counts, with the `file` of its tests.

    PyTorch's artifacts also hold XML that is checked in, outside the runner's folders.
    """
    reports = artifact.contents.reports
    laid_out = {name: launched_module(name) for name in reports if in_pytorch_layout(name)}
    if artifact.label.pytorch and laid_out:
        return laid_out
    return {name: laid_out.get(name, "") for name in reports}
