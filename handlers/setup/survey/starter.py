"""A config that names what was found."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from handlers.setup.survey.looks import Found

# Hashes, ids, versions and shards differ from one run to the next, and a brace would be a capture.
_VARYING = re.compile(r"\b(?=[a-f]*\d)[0-9a-f]{7,40}\b|(?<![a-zA-Z\d.])\d+(?:[-_.]\d+)*|[{}]")


def starter_config(found: Iterable[Found]) -> Iterator[str]:
    """Its lines: a suite for each workflow that uploads results."""
    patterns: dict[str, set[str]] = defaultdict(set)
    for each in found:
        if each.parsed.contents.has_results:
            patterns[each.run.workflow].add(_VARYING.sub("*", each.parsed.name))
    if not patterns:
        yield "# No results were found. Upload JUnit XML or benchmark results as an artifact."
    yield "suites:" if patterns else "suites: {}"
    names = {"config"}
    for workflow, globs in sorted(patterns.items()):
        name = re.sub(r"[^\w.-]", "-", workflow.rpartition(".")[0])[:50] or "tests"
        name = f"{name}-{len(names)}" if name.lower() in names else name
        names.add(name.lower())
        yield f"  {json.dumps(name)}:"
        yield f"    workflow: {json.dumps(workflow)}"
        yield "    artifact:"
        yield from (f"      - {json.dumps(glob)}" for glob in sorted(globs))
