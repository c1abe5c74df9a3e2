"""How often triage shows a labelled cause, and whom it blames.

    python benchmarks/triage_accuracy.py FOLDER/labels.jsonl [--passing]

Each label has `file` (a gzipped log, relative to the labels), `lines` (inclusive ranges, from 1),
`project`, `ci`, and perhaps `cause` and `passing_log`. A log is a hit when the excerpt holds a
line of those ranges that says more than that something failed.
"""

import argparse
import gzip
import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from bot.triage import diagnose

MIN_ALPHANUMERICS = 8
# A shortened line counts if it keeps this many characters, or this share of them.
MIN_KEPT_CHARS = 60
MIN_KEPT_SHARE = 0.6

_NEWLINE = re.compile(r"\r\n|\r|\n")
# Some saved logs spell the escape character as the two characters "^[".
_ANSI = re.compile(r"(?:\x1b|\^\[)(?:\[[0-?]*[ -/]*[@-~]|[()][A-Z0-9])")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ufeff]")
_TIMESTAMP = re.compile(r"^(?:[^\t]*\t[^\t]*\t)?\[?\d{4}-\d\d-\d\dT[\d:.]+Z\]? ?")
_SEVERITY_TAG = re.compile(r"^##\[(?:error|warning|notice)\]")
_ECHOED_SCRIPT = re.compile(r"Z (\x1b|\^\[)\[36;1m.*\1\[0m$")
# Lines that say *that* a job failed, or where in a stack, but never why.
_BOILERPLATE = re.compile(
    r"""
      Process\ completed\ with\ exit\ code
    | The\ process\ '.*'\ failed\ with\ exit\ code
    | The\ command\ ".*"\ (?:failed\ and\ )?exited\ with
    | Done\.\ Your\ build\ exited | Your\ build\ has\ been\ stopped
    | travis_(?:time|fold): | \#\#\[(?:group|endgroup|debug)\]
    | Finished:\ [A-Z]+$ | Build\ step\ '.*'\ marked\ build\ as
    | (?:ERROR:\ )?script\ returned\ exit\ code
    | \[INFO\]\ (?:BUILD\ FAILURE|Total\ time|Finished\ at|Final\ Memory)
    | \[ERROR\]\ (?:->\ )?\[Help\ \d\]
    | \[ERROR\]\ (?:To\ see\ the\ full|Re-run\ Maven|For\ more\ information
                 |After\ correcting|mvn\ <)
    | (?:\[ERROR\]\ )?at\ \S.*(?:\)|:\d+)$ | \.\.\.\ \d+\ more$
    | Traceback\ \(most\ recent\ call\ last\)
    """,
    re.VERBOSE,
)


def normalise(line: str) -> str:
    """Drop what a tool may fairly remove: colour, timestamps, tags and spacing."""
    line = _TIMESTAMP.sub("", _CONTROL.sub("", _ANSI.sub("", line)))
    return " ".join(_SEVERITY_TAG.sub("", line).split())


def is_trivial(raw_line: str) -> bool:
    line = normalise(raw_line)
    return (
        sum(char.isalnum() for char in line) < MIN_ALPHANUMERICS
        or _BOILERPLATE.match(line) is not None
        or _ECHOED_SCRIPT.search(raw_line) is not None
    )


def first_hit(excerpt: Sequence[str], log: bytes, ranges: Sequence[Sequence[int]]) -> int | None:
    lines = _NEWLINE.split(log.decode(errors="replace"))
    wanted = {normalise(x) for a, b in ranges for x in lines[a - 1 : b] if not is_trivial(x)}
    for rank, line in enumerate(map(normalise, excerpt), start=1):
        part = line.strip(".… ")
        is_shortened = any(
            part in target and len(part) >= min(MIN_KEPT_CHARS, MIN_KEPT_SHARE * len(target))
            for target in wanted
        )
        if line in wanted or (is_shortened and line not in map(normalise, lines)):
            return rank
    return None


def is_held_out(project: str) -> bool:
    """Keep these projects' misses unread while changing the rules."""
    return zlib.crc32(project.encode()) % 3 == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--passing", action="store_true", help="use passing logs where there are")
    arguments = parser.parse_args()

    def read(name: str) -> bytes:
        return gzip.decompress((arguments.labels.parent / name).read_bytes())

    ranks: dict[str, list[int | None]] = defaultdict(list)
    verdicts: Counter[str] = Counter()
    for label in map(json.loads, arguments.labels.read_text(encoding="utf-8").splitlines()):
        log = read(label["file"])
        passing = read(label["passing_log"]) if label.get("passing_log") else None
        found = diagnose(log, passing=passing if arguments.passing else None)
        rank = first_hit(found.excerpt, log, label["lines"])
        sets = ["All"] + ["Actions and Jenkins"] * (label["ci"] in ("github-actions", "jenkins"))
        for name in sets + [f"{name}, held out" for name in sets if is_held_out(label["project"])]:
            ranks[name].append(rank)
        verdicts[f"{label.get('cause', 'untagged')} called {found.cause or 'green'}"] += 1
        if passing:
            verdicts[f"green called {diagnose(passing).cause or 'green'}"] += 1

    print("| Logs | Count | In 20 lines | In 5 lines |\n|---|--:|--:|--:|")
    for name, hits in sorted(ranks.items()):
        shares = [sum(0 < (rank or 0) <= most for rank in hits) / len(hits) for most in (20, 5)]
        print(f"| {name} | {len(hits)} | {shares[0]:.1%} | {shares[1]:.1%} |")
    print(*(f"{verdict}: {count}" for verdict, count in sorted(verdicts.items())), sep="\n")


if __name__ == "__main__":
    main()
