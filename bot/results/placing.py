"""Where one file of an artifact belongs."""

from bot.config.schema import Suite
from bot.formats.pytorch.layout import in_pytorch_layout, launched_module
from bot.model.globs import file_captures
from bot.model.results import ParsedArtifact


def platform_and_group(
    bundle: ParsedArtifact, source: str, rules: Suite, own: str = ""
) -> tuple[str, str]:
    """`own` is the group that the file names itself. Only the config overrules it."""
    captured = (rules.files and file_captures(rules.files, source)) or {}
    configured = any("{group}" in pattern for pattern in rules.artifact)
    group = captured.get("group") or (own if own and not configured else bundle.label.group)
    return bundle.label.platform or captured.get("platform", ""), rules.fold.get(group, group)


def test_files(bundle: ParsedArtifact) -> dict[str, str]:
    """Each report that counts, with the `file` of its tests.

    PyTorch's artifacts also hold XML that is checked in, outside the runner's folders.
    """
    reports = bundle.contents.reports
    laid_out = {name: launched_module(name) for name in reports if in_pytorch_layout(name)}
    if bundle.label.pytorch and laid_out:
        return laid_out
    return {name: laid_out.get(name, "") for name in reports}
