"""Whether a log says that its job failed, and which parts of it belong to the failed steps."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

from bot.triage.lines import clean, line_at, line_end, line_start

_MOST_STEPS = 10
_ENDING_BYTES = 20_000
_ERROR = b"##[error]"
_STEP = b"##[group]Run "
_CLEANUP = re.compile(rb"Z (?:Post job cleanup\.|Cleaning up orphan processes)")
_VERDICT = re.compile(
    rb"(?:^|\] |\r|\dm)(?:"
    rb"(?P<passed>Finished: SUCCESS|Done\. Your build exited with 0|Job succeeded)"
    rb"|Finished: (?:FAILURE|UNSTABLE|ABORTED)|Done\. Your build exited with [1-9]"
    rb"|Your build has been stopped|ERROR: Job failed|No output has been received in the last"
    rb"|The job exceeded the maximum)",
    re.MULTILINE,
)
_TRAVIS_RESULT = re.compile(rb'" (?:failed and )?exited with (\d+)')
_RUNNERS_ERROR = re.compile(
    rb"##\[error\](?:Process completed|The (?:action|operation|runner|job) )"
)
_TIME = re.compile(rb"^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)", re.MULTILINE)
_JENKINS_STAGE = b"[Pipeline] { ("
_BUILDKITE_FAILED = b"Error: The command exited with status "
_BUILDKITE_COMMAND = re.compile(rb"~~~ Running (?:commands?|script|plugin \S+ command hook)")
# Go's results and a diff's file names begin in the same way.
_BUILDKITE_HEADER = re.compile(
    rb"^(?:\x1b_bk;[^\x07\n]{0,200}\x07)?(?:---|\+\+\+|~~~) (?!(?:FAIL|PASS|SKIP|BENCH):|[ab]?/|-)"
    rb"([^\t\r\n]{1,200})\r*$",
    re.MULTILINE,
)
_EMOJI = re.compile(r":[\w+-]+:")


class Step(NamedTuple):
    start: int
    end: int
    name: str = ""


class Outcome(NamedTuple):
    failed: bool | None
    """None when the log does not say."""
    steps: list[Step]
    """The likeliest first. The whole log, where no step is marked."""


def outcome(log: bytes, step_name: str = "", step_ended: datetime | None = None) -> Outcome:
    ending = log[-_ENDING_BYTES:]
    verdicts = list(_VERDICT.finditer(ending))
    failed = not verdicts[-1]["passed"] if verdicts else None
    if steps := list(_actions_steps(log)):
        if step_ended:
            # Errors from before that step belong to steps that were allowed to fail.
            later = [step for step in steps if not _ended_before(log, step, step_ended)]
            # A step that only says `exit 1` is there to report one of them.
            steps = later if later and not later[0].name.startswith("Run exit ") else steps
        steps.sort(key=lambda step: (step.name != step_name, _only_annotated(log, step)))
        return Outcome(failed is not False, steps)
    if _CLEANUP.search(ending):
        return Outcome(False, [Step(0, len(log))])
    if b"travis_fold:" in log[:_ENDING_BYTES]:
        # Travis ends every passing log with a verdict.
        return Outcome(failed is not False, list(_travis_steps(log)))
    if (end := log.find(_BUILDKITE_FAILED)) >= 0:
        # The checkout before the command, and the hooks after it, did not make it fail.
        command = _BUILDKITE_COMMAND.search(log, 0, end)
        start = line_end(log, command.start(), end) if command else 0
        return Outcome(True, [Step(start, line_start(log, end))])
    return Outcome(failed, [Step(0, len(log))])


def script_of(log: bytes, step: Step) -> str:
    """Gives the commands that Actions printed before it ran the step."""
    header = log.rfind(_STEP, max(0, step.start - _ENDING_BYTES), step.start)
    echoed = log[header : step.start].splitlines() if header >= 0 else []
    # The heading repeats the first line, and the shell and variables follow the last.
    lines = takewhile(
        lambda line: not line.startswith("shell: "), (clean(e).text for e in echoed[1:])
    )
    return "\n".join(line for line in lines if not line.startswith("##[")) or step.name


def stage_at(log: bytes, offset: int) -> str:
    """Names the stage of Jenkins, or the group of Buildkite, that a line is in."""
    if (found := log.rfind(_JENKINS_STAGE, 0, offset)) >= 0:
        stage = line_at(log, found).text.partition("{ (")[2].removesuffix(")")
        return stage.removeprefix("Branch: ")
    # Without the agent's own marks, only a name with an emoji is sure to be a group's.
    is_buildkite = b"\x1b_bk;" in log[:_ENDING_BYTES] or _BUILDKITE_FAILED in log
    names = [clean(name).text for name in _BUILDKITE_HEADER.findall(log, 0, offset)[-1:]]
    return "".join(_EMOJI.sub("", n).strip() for n in names if is_buildkite or _EMOJI.match(n))


def _actions_steps(log: bytes) -> Iterator[Step]:
    # Nothing marks the end of a step, so a failed one ends at its last error.
    position = 0
    for _ in range(_MOST_STEPS):
        error = log.find(_ERROR, position)
        if error < 0:
            return
        header = log.rfind(_STEP, position, error)
        following = log.find(_STEP, error)
        following = len(log) if following < 0 else following
        cleanup = log.find(b"Z Post job cleanup.", error, following)
        last_error = log.rfind(_ERROR, error, following if cleanup < 0 else cleanup)
        start, name = position, ""
        if header >= 0:
            name = line_at(log, header).text.removeprefix("##[group]")
            start = _output_start(log, header, error)
            if (cleanup := log.rfind(b"Z Post job cleanup.", start, error)) >= 0:
                start, name = cleanup, "Post job cleanup"
        position = _end_of_message(log, last_error)
        yield Step(line_start(log, start), position, name)


def _output_start(log: bytes, header: int, end: int) -> int:
    return line_end(log, max(header, log.find(b"##[endgroup]", header, end)), end)


def _ended_before(log: bytes, step: Step, time: datetime) -> bool:
    # The API gives whole seconds, and a step can go on for a while after its last error.
    stamps = _TIME.findall(log, max(step.start, step.end - _ENDING_BYTES), step.end)
    limit = (time.astimezone(UTC) - timedelta(seconds=5)).strftime("%Y-%m-%dT%H:%M:%S")
    return bool(stamps) and stamps[-1].decode() < limit


def _only_annotated(log: bytes, step: Step) -> bool:
    # A script can report errors and still pass. When it fails, the runner says so.
    is_script = b"Z shell: " in log[max(log.rfind(_STEP, 0, step.start), 0) : step.start]
    return is_script and not _RUNNERS_ERROR.search(log, max(step.start, step.end - 2000), step.end)


def _end_of_message(log: bytes, error: int) -> int:
    # The later lines of an error have no timestamp.
    end = line_end(log, error, len(log))
    for _ in range(20):
        if re.search(rb"\dZ |##\[", log[end : min(end + 200, line_end(log, end, len(log)))]):
            break
        end = line_end(log, end, len(log))
    return end


def _travis_steps(log: bytes) -> Iterator[Step]:
    """Gives the failed commands. Travis carries on after one, and says how each ended.

    What follows the last failure is kept too, since that is where jobs print their own log files.
    """
    start = count = last_failure = 0
    for result in _TRAVIS_RESULT.finditer(log):
        end = line_end(log, result.end(), len(log))
        if result[1] != b"0":
            quote = log.rfind(b'The command "', start, result.start())
            command = log[quote + 13 : result.start()][:2000].splitlines()[:1] if quote >= 0 else []
            name = b"".join(command).removeprefix(b"eval ").strip()
            echo = log.rfind(b"$ " + name[:60], start, quote) if name else -1
            stop = line_start(log, quote) if quote >= 0 else end
            yield Step(line_start(log, max(start, echo)), stop, name.decode(errors="replace"))
            last_failure = end
            if (count := count + 1) == _MOST_STEPS:
                return
        start = end
    yield Step(last_failure, len(log))
