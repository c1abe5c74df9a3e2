"""What a repository's workflow files will give the bot, and what they lack."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from bot.config.workflows import Step, Workflow, WorkflowJob
from bot.gather.trust import BRANCH_EVENTS, PULL_EVENTS, STANDALONE_EVENTS
from bot.model.globs import matches
from bot.model.notices import and_more
from bot.results.names import role_of
from handlers.setup.findings import Finding

_NAMED_ARTIFACTS = 4
_AFTER_A_FAILURE = re.compile(
    r"always\(\)|!\s*cancelled\(\)|success\(\)\s*\|\|\s*failure\(\)|failure\(\)\s*\|\|\s*success\(\)"
)
_ONLY_FOR_PULLS = re.compile(r"github\.event_name\s*(?:==\s*'pull_request'|!=\s*'push')")
_READ_EVENTS = {*PULL_EVENTS, *BRANCH_EVENTS, *STANDALONE_EVENTS}
# Commands that may name a runner and yet run no tests.
_NO_TESTS = re.compile(
    r"\b(?:pipx?3?|conda|apt|apt-get|brew|cargo|go|npm|gem|tool)\s+install\b|^\s*(?:#|echo\b)"
    r"|\b(?:uv|poetry|pdm|yarn|pnpm)\s+add\b|\s--(?:version|collect-only|no-run)\b"
    r"|-D(?:skipTests|maven\.test\.skip)(?!=false)|\s(?:-x|--exclude-task)\s+test\b"
    r"|\b[tn]ox\b.*\s-[es]\s*(?:lint|docs?|mypy|typing|style|flake8|pre-commit)(?:\s|$)"
)
_LIKE_RESULTS = re.compile(
    r"junit|surefire|test-?results|test-?reports|\.trx\b|bench.*\.json", re.I
)
_PER_CALL = "-${{ inputs.NAME }}"
_INPUT = "where NAME is an input that differs for each job of its caller's matrix"
_PERMISSIONS = {
    "actions": "read",
    "checks": "read",
    "contents": "read",
    "statuses": "read",
    "pull-requests": "write",
}


@dataclass(frozen=True)
class _Runner:
    command: str
    # What makes it write its results to `path`.
    how: str
    path: str = "junit.xml"
    artifact: str = "junit"


_BENCH = {"path": "bench.json", "artifact": "benchmarks"}
# The first that a job runs gives the advice.
_RUNNERS = (
    _Runner(
        r"pytest.*--benchmark-(?:only|json)",
        "run pytest with --benchmark-json=bench.json",
        **_BENCH,
    ),
    _Runner(r"hyperfine", "run hyperfine with --export-json bench.json", **_BENCH),
    _Runner(
        r"go test.*-bench", "save the output of go test as bench.txt", "bench.txt", "benchmarks"
    ),
    _Runner(r"pytest", "run pytest with --junitxml=junit.xml"),
    _Runner(r"go test|gotestsum", "run the tests with gotestsum --junitfile junit.xml"),
    _Runner(r"vitest", "run vitest with --reporter=junit --outputFile=junit.xml"),
    _Runner(
        r"playwright test",
        "run playwright test with --reporter=junit and PLAYWRIGHT_JUNIT_OUTPUT_NAME=junit.xml",
    ),
    _Runner(r"jest", "run jest with --reporters=default --reporters=jest-junit"),
    _Runner(r"ctest", 'run ctest with --output-junit "$PWD/junit.xml"'),
    _Runner(r"dotnet test", "run dotnet test with --logger trx", "**/*.trx"),
    _Runner(r"mvnw?\b.*\b(?:test|verify|package|install)", "", "**/surefire-reports/*.xml"),
    _Runner(r"gradlew?\b.*\b(?:test|check|build)", "", "**/build/test-results/**/*.xml"),
    _Runner(
        r"cargo (?:test|nextest)",
        "run cargo nextest with a profile that writes JUnit XML",
        "target/nextest/*/junit.xml",
    ),
    _Runner(
        r"(?:npm|pnpm|yarn|bun|deno|make|just|mix|swift|bazel|rake|rails|hatch)(?: -\S+| run)* test"
        r"|[tn]ox|rspec|phpunit|unittest",
        "have the tests write JUnit XML to junit.xml",
    ),
)


def result_uploads(job: WorkflowJob) -> list[Step]:
    """Gives the steps that upload results, going by their names and paths."""

    def holds_results(step: Step) -> bool:
        path, role = step.inputs.get("path", ""), role_of(step.artifacts[0])
        may = role == "unknown" and _runner(job) and re.search(r"\.(?:xml|json|csv)\b", path)
        return role == "results" or bool(may or _LIKE_RESULTS.search(path))

    return [step for step in job.steps if step.artifacts and holds_results(step)]


def uploaded_by(workflow: Workflow) -> list[str]:
    """Gives the names of its artifacts of results. A `*` stands for what only a run can tell."""
    steps = (step for job in workflow.jobs for step in result_uploads(job))
    return list(dict.fromkeys(name for step in steps for name in step.artifacts))


def may_upload(job: WorkflowJob) -> bool:
    """Tells whether it calls or uploads something that only a run could show to be results."""
    names = (name for step in job.steps for name in step.artifacts)
    return job.artifacts is None or any(role_of(name) == "unknown" for name in names)


def started(workflows: Mapping[str, Workflow]) -> dict[str, Workflow]:
    """Gives those whose own runs matter. A called workflow's jobs are among its caller's."""

    def matters(workflow: Workflow) -> bool:
        events, push = workflow.triggers.keys(), workflow.triggers.get("push")
        for_tags = push and {key.partition("-")[0] for key in push.filters} - {"paths"} == {"tags"}
        is_routine = events & {*PULL_EVENTS, "merge_group", "schedule"} or (push and not for_tags)
        # What tests a release is not asked for results, but is checked if it has any.
        has_results = events & _READ_EVENTS and (uploaded_by(workflow) or action_job(workflow))
        return bool(
            is_routine or not workflow.jobs or (has_results and "workflow_call" not in events)
        )

    return {file: each for file, each in workflows.items() if matters(each)}


def unread_finding(workflow: Workflow) -> Finding | None:
    """Tells of results that only runs which the bot passes over can upload."""
    if workflow.triggers.keys() & {*_READ_EVENTS, "workflow_call"} or not uploaded_by(workflow):
        return None
    message = f"its results are not read, since it runs only for {', '.join(workflow.triggers)}"
    return Finding("warning", message, "if they should be, run it for `push` and `pull_request`")


def upload_findings(workflow: Workflow) -> Iterator[Finding]:
    if not workflow.jobs:
        yield Finding("warning", "it has no job that can be read", "see that it is valid YAML")
    tested = [job for job in workflow.jobs if _has_tests(job)]
    for job in tested:
        callers = [each for each in workflow.jobs if job.key.startswith(f"{each.key}/")]
        is_repeated = any(map(_per_leg, callers))
        if steps := result_uploads(job):
            yield from (finding for step in steps for finding in _of_upload(job, step, is_repeated))
        elif (runner := _runner(job)) and job.artifacts is not None and not _is_paired(job):
            seems = "seems to upload" if may_upload(job) else "uploads"
            how = f"{runner.how}, and " if runner.how else ""
            # GitHub refuses a second artifact of one name in a run.
            own = f"-{job.key.replace('/', '-')}" if len(tested) > 1 else ""
            name = runner.artifact + own + (_PER_CALL if is_repeated else "") + _per_leg(job)
            yield Finding(
                "warning",
                f"the job `{job.key}` runs tests or benchmarks, but {seems} no results",
                f"{how}end the job with this step{f', {_INPUT}' if is_repeated else ''}",
                upload_step(name, runner.path),
            )


def upload_step(name: str = "junit", path: str = "junit.xml") -> tuple[str, ...]:
    return (
        "- uses: actions/upload-artifact@v7",
        "  if: ${{ !cancelled() }}",
        "  with:",
        f"    name: {name}",
        f"    path: {json.dumps(path) if path.startswith('*') else path}",
    )


def _of_upload(job: WorkflowJob, step: Step, is_repeated: bool) -> Iterator[Finding]:
    names = list(dict.fromkeys(step.artifacts))
    said = ", ".join(names[:_NAMED_ARTIFACTS]) + and_more(len(names) - _NAMED_ARTIFACTS)
    yield Finding("ok", f"the job `{job.key}` uploads {said}")
    goes_on = any(each.is_tolerated for each in job.steps) or _is_paired(job)
    if not (goes_on or _AFTER_A_FAILURE.search(step.condition)):
        mend = "give that step `if: ${{ !cancelled() }}`"
        outcome = "pass" if "failure()" in step.condition else "fail"
        yield Finding(
            "warning", f"the job `{job.key}` uploads nothing when its tests {outcome}", mend
        )
    conditions = f"{job.condition} {step.condition}"
    if _ONLY_FOR_PULLS.search(conditions) and "||" not in conditions and not _is_paired(job):
        mend = "take that test out of its `if`, so that there are results to compare with"
        yield Finding("warning", f"the job `{job.key}` uploads only for pull requests", mend)
    if "*" in said or "matrix." in step.condition:
        return
    given = step.inputs.get("name", "junit")
    message = f"several jobs of the matrix `{job.key}` upload under one name"
    if is_repeated:
        yield Finding("warning", message, f"name the artifact {given}{_PER_CALL}, {_INPUT}")
    elif len(names) < len(step.artifacts):
        better = re.sub(r"-?\$\{\{.*?\}\}", "", given) + _per_leg(job)
        mend = "add to its name the other values that tell those jobs apart"
        yield Finding(
            "warning", message, mend if better == given else f"name the artifact {better}"
        )


def _per_leg(job: WorkflowJob) -> str:
    """Gives an end for an artifact's name that differs for each job of the matrix."""
    # A key whose values are mappings is spelled by the fields that the job uses.
    used = dict.fromkeys(re.findall(r"\bmatrix\.([\w.-]+)", job.script))
    fields = ([f for f in used if f.startswith(f"{key}.")] or [key] for key in job.matrix_keys)
    parts = [f"matrix.{field}" for each in fields for field in each]
    computed = ["strategy.job-index"] if job.matrix_source else []
    return "".join(f"-${{{{ {part} }}}}" for part in parts or computed)


def _runner(job: WorkflowJob) -> _Runner | None:
    script = "\n".join(step.run for step in job.steps).replace("\\\n", " ")
    commands = [each for each in re.split(r"\n|&&|;", script) if not _NO_TESTS.search(each)]
    for runner in _RUNNERS:
        if any(re.search(rf"(?<![\w.-])(?:{runner.command})(?![\w.-])", c) for c in commands):
            return runner
    return None


def runs_on(workflow: Workflow, branch: str) -> bool:
    """Tells whether it runs on the branch in a way that can give a baseline."""
    push = workflow.triggers.get("push")
    otherwise = workflow.triggers.keys() & {"merge_group", "schedule"}
    return bool(otherwise or (push and push.takes_branch(branch)))


def base_of(workflow: Workflow, default: str) -> str:
    """Gives the branch, or glob, that its pull requests go into."""
    triggers = [workflow.triggers[event] for event in PULL_EVENTS if event in workflow.triggers]
    if any(each.takes_branch(default) for each in triggers):
        return default
    return next((name for each in triggers for name in each.filters.get("branches", ())), default)


def needs_push(file: str, workflows: Mapping[str, Workflow], default: str) -> bool:
    """Tells whether it has results for pull requests that nothing matches on their base."""
    own = workflows[file]
    jobs = [job for job in own.jobs if _has_tests(job) and not _is_paired(job)]
    on_base = [each for each in workflows.values() if runs_on(each, base_of(own, default))]
    if names := [name for job in jobs for step in result_uploads(job) for name in step.artifacts]:
        is_matched = any(matches(uploaded_by(each), name) for each in on_base for name in names)
    else:
        runners = {_runner(job) for each in on_base for job in each.jobs}
        is_matched = any(_runner(job) in runners for job in jobs)
    return bool(jobs) and is_for_pulls(own) and not (own in on_base or is_matched)


def push_finding(workflow: Workflow | None, branch: str) -> Finding:
    push = workflow.triggers.get("push") if workflow else None
    snippet: tuple[str, ...] = ()
    if push is None:
        mend, snippet = "add this under `on:`", ("push:", f"  branches: [{json.dumps(branch)}]")
    elif "branches-ignore" in push.filters:
        mend = f"take {branch} out of `branches-ignore` under `push:`"
    else:
        mend = f"list {branch} in `branches` under `push:`"
    return Finding(
        "FAILED",
        f"it does not run on {branch}, so pull requests have nothing to be compared with",
        f"{mend}. Once it has run on {branch}, rebase the open pull requests",
        snippet,
    )


def is_for_pulls(workflow: Workflow) -> bool:
    push = workflow.triggers.get("push")
    return bool(workflow.triggers.keys() & {*PULL_EVENTS} or (push and push.takes_branch("?")))


def has_tests(workflow: Workflow) -> bool:
    return any(map(_has_tests, workflow.jobs))


def may_have_tests(workflow: Workflow) -> bool:
    return has_tests(workflow) or not workflow.jobs or any(map(may_upload, workflow.jobs))


def _has_tests(job: WorkflowJob) -> bool:
    return bool(result_uploads(job) or _runner(job))


def action_job(workflow: Workflow) -> WorkflowJob | None:
    """Gives the job in which the Action reports."""
    return next((job for job in workflow.jobs if "ci" in _commands(job)), None)


def action_findings(workflow: Workflow) -> Iterator[Finding]:
    if (job := action_job(workflow)) is None or "workflow_run" in workflow.triggers:
        return
    faults = []
    if not re.fullmatch(r"(?:\$\{\{)?\s*always\(\)\s*(?:\}\})?", job.condition.strip()):
        message = f"the job `{job.key}` can be skipped, which GitHub counts as a pass"
        faults.append(Finding("FAILED", message, "give it `if: always()`"))
    upstream = workflow.upstream(job)
    if left := [key for key in _other_jobs(workflow, job) if key not in upstream]:
        message = f"the job `{job.key}` does not wait for {', '.join(left)}"
        faults.append(Finding("warning", message, "add that to its `needs`"))
    wanted = _permissions(workflow)
    needed = [name for name in wanted if job.permissions.get(name) not in (wanted[name], "write")]
    if needed and "write-all" not in job.permissions:
        said = ", ".join(f"{name}: {wanted[name]}" for name in needed)
        # Without the key, the repository's settings decide, and may allow everything.
        is_grave = job.permissions and {"actions", "pull-requests"} & {*needed}
        message = f"the job `{job.key}` is not given {said}"
        mend = f"give it `{_permissions_line(workflow)}`"
        faults.append(Finding("FAILED" if is_grave else "warning", message, mend))
    yield from faults or [Finding("ok", f"the job `{job.key}` runs the Action")]


def new_action_job(workflow: Workflow) -> list[str]:
    """Gives the lines of a job that runs the Action, indented to go under `jobs:`."""
    return [
        "  paritybot:",
        f"    needs: [{', '.join(_other_jobs(workflow, None))}]",
        "    if: always() # GitHub counts a skipped job as a pass",
        "    runs-on: ubuntu-latest",
        f"    {_permissions_line(workflow)}",
        "    steps:",
        "      - uses: OWNER/paritybot@main # your own copy",
    ]


def _other_jobs(workflow: Workflow, own: WorkflowJob | None) -> Collection[str]:
    """Gives the keys of the jobs that the Action's job can wait for."""
    others = [job for job in workflow.jobs if job is not own and "/" not in job.key]
    return [job.key for job in others if not own or own.key not in workflow.upstream(job)]


def _permissions(workflow: Workflow) -> dict[str, str]:
    return _PERMISSIONS | ({} if is_for_pulls(workflow) else {"pull-requests": "read"})


def _permissions_line(workflow: Workflow) -> str:
    given = ", ".join(f"{name}: {level}" for name, level in _permissions(workflow).items())
    return f"permissions: {{{given}}}"


def _commands(job: WorkflowJob) -> list[str]:
    """Gives what it has the Action do."""
    own = (step for step in job.steps if "paritybot" in step.uses.lower())
    return [step.inputs.get("command", "ci") for step in own]


def _is_paired(job: WorkflowJob) -> bool:
    return "bench" in _commands(job) or any("paritybot bench" in step.run for step in job.steps)
