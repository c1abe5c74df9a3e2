import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.config.workflows import load_workflow
from bot.model.limits import Limits
from bot.model.paths import is_selected

MATRIX = """
jobs:
  test:
    continue-on-error: %s
    strategy:
      matrix:
        python: ['3.1', '3.13', '3.14-dev']
        os: [linux, mac]
        include: [{python: '3.14-dev', trial: true}, {python: pypy, os: linux, trial: true}]
"""


def load(text, **others):
    files = {f".github/workflows/{n}.yml": t.encode() for n, t in {"ci": text, **others}.items()}
    return load_workflow(files.get, "ci.yml", Limits())


@pytest.mark.parametrize(
    ("patterns", "taken", "left"),
    [
        (["*.js"], "app.js", "src/app.js"),
        (["**.js"], "src/js/app.js", "app.json"),
        (["docs/*"], "docs/a.md", "docs/deep/a.md"),
        (["docs/**/*.md"], "docs/a.md", "a.md"),
        (["**/src/**"], "src/a", "a/srcs/b"),
        (["*.jsx?"], "page.js", "page.j"),
        (["v[12].[0-9]+"], "v1.10", "v3.1"),
        (["*.md", "!README.md"], "a.md", "README.md"),
        (["*.md", "!README.md", "README*"], "README.md", "a.txt"),
        ([r"a\+b"], "a+b", "aab"),
    ],
)
def test_filter_patterns_are_read_as_github_reads_them(patterns, taken, left):
    assert is_selected(patterns, taken) and not is_selected(patterns, left)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("ab/*?+[]-!\\.(é", max_size=8))
def test_any_pattern_can_be_used(pattern):
    assert not is_selected([pattern, "!**"], "a/b")
    assert is_selected(["**", pattern.lstrip("!")], "a/b")


@pytest.mark.parametrize(
    ("expression", "exempt"),
    [
        ("${{ matrix.trial }}", {"3.14-dev, mac", "pypy, linux, true"}),
        (
            "${{ matrix.trial == true || matrix.python == '3.1' }}",
            {"3.1, linux", "3.14-dev, mac", "pypy, linux, true"},
        ),
        ("${{ endsWith(matrix.python, '-dev') && matrix.os != 'linux' }}", {"3.14-dev, mac"}),
        ("${{ github.event_name == 'schedule' }}", set()),
        ("${{ !matrix.trial }}", {"3.1, linux", "3.13, mac"}),
    ],
)
def test_continue_on_error_is_worked_out_for_each_job_of_a_matrix(expression, exempt):
    workflow = load(MATRIX % expression)
    names = ["3.1, linux", "3.13, mac", "3.14-dev, mac", "pypy, linux, true"]
    assert {n for n in names if workflow.tolerates(f"test ({n})")} == exempt


def test_jobs_are_found_by_their_listed_names_through_called_workflows():
    caller = """
jobs:
  any: {name: "${{ matrix.name }}"}
  build: {name: "Build ${{ matrix.os }}", needs: any}
  gpu: {needs: build, uses: ./.github/workflows/gpu.yml}
"""
    workflow = load(caller, gpu="jobs: {setup: {}, test: {needs: setup}}")
    names = ["other", "Build mac", "gpu", "gpu (rocm) / test (1, 2)"]
    assert [workflow.job(name).key for name in names] == ["any", "build", "gpu", "gpu/test"]
    assert workflow.upstream(workflow.job(names[-1])) == {"any", "build", "gpu/setup"}


@pytest.mark.parametrize(
    "text", ["", "[1]", "on: [", "a: " + "[" * 5000, "on: {push: 3}\njobs: {a: 1}"]
)
def test_a_file_that_makes_no_sense_excuses_nothing(text):
    assert not load(text).tolerates("a")


def test_a_name_that_may_be_another_jobs_exempts_nothing():
    workflow = load("""
jobs:
  tools:
    name: ${{ matrix.tool }}
    continue-on-error: true
    strategy: {matrix: {tool: [mypy]}}
  any: {name: "${{ inputs.name }}", continue-on-error: true}
  build:
    name: Build ${{ matrix.py }}
    continue-on-error: ${{ !matrix.stable }}
    strategy: {matrix: {py: [a], stable: [true], include: [{py: b, stable: false}]}}
  made:
    continue-on-error: ${{ !matrix.stable }}
    strategy: {matrix: "${{ fromJSON(inputs.matrix) }}"}
""")
    names = ["mypy", "audit", "Build a", "Build b", "made (a)"]
    assert list(filter(workflow.tolerates, names)) == ["mypy", "Build b"]


@pytest.mark.parametrize(
    ("text", "displaces"),
    [
        ("jobs: {a: {}}", False),
        ("concurrency: ci-${{ github.ref }}\njobs: {a: {}}", True),
        ("concurrency: {group: '${{ github.ref }}-${{ inputs.commit }}'}\njobs: {a: {}}", False),
        ("concurrency: ${{ github.head_ref || github.run_id }}\njobs: {a: {}}", False),
        ("jobs: {a: {concurrency: gpu}}", True),
        ("jobs: {a: {uses: other/repo/.github/workflows/ci.yml@v1}}", True),
        ("jobs: [", True),
    ],
)
def test_whether_a_new_run_may_displace_another(text, displaces):
    workflow = load_workflow(lambda _: text.encode(), "ci.yml", Limits())
    assert workflow.may_displace("commit") == displaces


@pytest.mark.parametrize(
    ("ours", "theirs", "shared"),
    [
        ("gpu", "GPU", True),
        ("gpu-${{ github.ref_name }}", "gpu-main", True),
        ("gpu-${{ github.ref }}", "pages", False),
        ("gpu-${{ inputs.commit }}", "gpu-main", False),
        ("${{ github.workflow }}", "${{ github.workflow }}", False),
        ("${{ github.ref }}", "${{ github.run_id }}", False),
    ],
)
def test_whether_two_workflows_share_a_group(ours, theirs, shared):
    def load(group):
        text = f"concurrency: {group}\njobs: {{a: {{}}}}"
        return load_workflow(lambda _: text.encode(), "ci.yml", Limits())

    assert load(ours).shares_a_group_with(load(theirs), "commit") == shared
