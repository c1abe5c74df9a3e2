"""The report on benchmarks, as a pull request's author reads it."""

import re

import cmarkgfm
import pytest

from bot.compare.benchmarks import compare_benchmarks, compare_platforms
from bot.config.schema import SuiteConfig
from bot.model.benchmarks import VersionChange
from bot.model.notices import Gap
from bot.render.headline import phrases
from bot.render.sections.benchmarks import benchmark_blocks, platform_blocks
from bot.render.writers.markdown import markdown
from tests.support.measurements import row


def compare(base, head, **rules):
    return compare_benchmarks(head, base, SuiteConfig(threshold="5%", **rules))


def report(comparison, full=False, versions=()):
    return markdown(benchmark_blocks(comparison, versions, full=full))


def split_up(text):
    return re.sub(r"<details>.*?</details>", "", text, flags=re.DOTALL)


def test_the_comment_unfolds_only_what_changed():
    old = row("old", None, status="failed", detail="no kernel image")
    base = [row("kl_div", 312, case="(8, 512)"), row("calm", 10), old]
    head = [row("kl_div", 401, case="(8, 512)", command="run kl_div"), *base[1:], row("new", 1)]
    result = compare(base, head)
    comment = report(result, versions=[VersionChange("torch", "2.9", "2.10")])
    assert phrases(result.findings()) == ["1 slower benchmark"]
    assert "| `kl_div` `(8, 512)` | 312 µs | 401 µs | **29% slower** |" in split_up(comment)
    assert "1 slower, 1 still failing, 1 unchanged, 1 added" in comment
    assert "threshold only (5%)" in comment
    assert "`run kl_div`" in comment
    assert "| `torch` | `2.9` | `2.10` |" in comment
    for name in ("`calm`", "`old`", "`new`"):
        assert name not in comment
        assert name in report(result, full=True)


def test_a_broken_benchmark_counts_once_and_shows_no_speed_up():
    base = [row("a", 100, metric=metric) for metric in ("time", "cpu")]
    head = [row("a", 1, metric=m.metric, status="wrong", detail="max error 3") for m in base]
    result = compare(base, head)
    assert phrases(result.findings()) == ["1 broken benchmark"]
    assert report(result, full=True).count("wrong answer: `max error 3`") == 1
    assert "faster" not in report(result, full=True)


@pytest.mark.parametrize(
    ("fields", "head", "words"),
    [
        ({}, 310, "3.1× slower"),
        ({}, 80, "20% faster"),
        ({"unit": "GB/s", "better": "higher"}, 80, "20% slower"),
        ({"unit": "B/op", "metric": "memory"}, 120, "20% higher"),
        ({"unit": "", "metric": "score", "better": None}, 120, "+20%"),
    ],
)
def test_a_change_is_worded_for_what_was_measured(fields, head, words):
    assert words in report(compare([row("a", 100, **fields)], [row("a", head, **fields)]))


def test_the_mean_covers_only_rows_valid_on_both_sides_and_not_the_reference():
    base = [row(name, 100, variant=variant) for name in "abc" for variant in ("iree", "torch")]
    head = [row(name, 10, variant="torch") for name in "abc"]
    head += [row("a", 100, variant="iree"), row("b", 144, variant="iree")]
    head += [row("c", 1, variant="iree", status="wrong")]
    text = report(compare(base, head, reference="torch"), full=True)
    assert "1 broken, 1 slower, 1 unchanged · geometric mean: 20% slower" in text
    assert "| `iree` | 2 | 20% slower |" in text
    assert "against <code>torch</code> in this run · geometric mean: 12× slower" in text


def test_a_platform_report_lists_the_unmatched_rows_of_both_sides():
    rows = [row(n, 10, platform="cuda") for n in ("both", "theirs")]
    rows += [row(n, 15, platform="rocm") for n in ("both", "ours")]
    text = markdown(platform_blocks(compare_platforms(rows, "cuda")))
    assert "| `both` | 10 µs | 15 µs | 50% slower |" in split_up(text)
    assert re.search(r"1 only on <code>rocm.*`ours`.*1 only on <code>cuda.*`theirs`", text, re.S)
    text = markdown(platform_blocks(compare_platforms(rows, "cuda"), [Gap(None, "lost", "rocm")]))
    assert re.search(r"1 only on <code>rocm.*1 unknown on <code>rocm.*`theirs`", text, re.S)


def test_text_from_an_artifact_stays_text():
    nasty = "<img src=x> | [a](http://b) `\n# c"
    fields = dict.fromkeys(("case", "variant", "metric", "unit", "group", "command"), nasty)
    base = [row(nasty, 1, **fields), row("b", 1, variant="v", group="g")]
    head = [row(nasty, 9, **fields), row("b", None, variant="v", group="g", status="failed")]
    head[1].detail = nasty
    text = report(compare(base, head), full=True, versions=[VersionChange(nasty, nasty, None)])
    html = cmarkgfm.github_flavored_markdown_to_html(text, cmarkgfm.Options.CMARK_OPT_UNSAFE)
    assert "&lt;img" in html
    assert not re.search("<img|<a |<h1", html)
