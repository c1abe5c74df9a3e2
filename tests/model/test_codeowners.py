import pytest

from bot.model.codeowners import CodeOwners, source_path

FILE = r"""
# Everything else
*            @org/all
*.js         @js @org/web  # a comment
/build/logs/ @logs
docs/*       docs@example.com
apps/        @apps
/apps/github
**/cache     @cache
my\ files/é/ @spaces
!*.py        @negated
*.[ch]       @range
*.go         not-an-owner
trailing\
"""


@pytest.mark.parametrize(
    ("path", "owners"),
    [
        ("src/a.js", ["@js", "@org/web"]),
        ("src/A.JS", ["@org/all"]),
        ("build/logs/deep/a.js", ["@logs"]),
        ("src/build/logs/a", ["@org/all"]),
        ("docs/a.md", ["docs@example.com"]),
        ("docs/deep/a.md", ["@org/all"]),
        ("src/apps/a", ["@apps"]),
        ("apps/github/a", []),
        ("a/b/cache/c/d", ["@cache"]),
        ("my files/é/a", ["@spaces"]),
        *((path, ["@org/all"]) for path in ("a.py", "a.c", "a.go")),
    ],
)
def test_the_last_valid_rule_that_matches_wins(path, owners):
    assert list(CodeOwners(FILE.encode()).of(path)) == owners


def test_without_a_file_nobody_owns_anything():
    assert CodeOwners().of("a.py") == ()


@pytest.mark.parametrize(
    ("columns", "path"),
    [
        (("", "tests/test_a.py", "TestA"), "tests/test_a.py"),
        (("", None, "tests.unit.test_a.TestA"), "tests/unit/test_a.py"),
        (("", "/home/runner/work/shop/shop/spec/a.js", "A"), "spec/a.js"),
        (("", "D:\\a\\shop\\shop\\spec\\a.js", "A"), "spec/a.js"),
        (("inductor.test_a", "inductor/test_b.py", "TestA"), "test/inductor/test_b.py"),
        (("distributed.test_a_dist-nccl", None, "TestA"), "test/distributed/test_a.py"),
        (("", None, "TestA"), ""),
    ],
)
def test_where_a_test_is_written(columns, path):
    assert source_path(*columns) == path
