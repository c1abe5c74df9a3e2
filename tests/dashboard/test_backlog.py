"""The porting backlog."""

import csv
import io
import re
from functools import cache

import polars as pl
import pytest

from bot.model.notices import Gap
from bot.model.results import Results
from bot.store.tables import backlogs, reports
from tests.dashboard import busy as story

pytestmark = pytest.mark.xdist_group("dashboard")

STATUSES = {"p": "passed", "s": "skipped", "f": "failed"}


def groups(backlog):
    return [(g["name"], g["tests"], g["resolved"], g["added"]) for g in backlog["groups"]["rows"]]


def moves(backlog):
    return [(c["sha"], c["resolved"], c["added"]) for c in backlog["commits"]]


@cache
def report_with(rocm, cuda, gaps, **columns):
    tests = [
        story.table(
            platform,
            [
                {"name": "abc"[n], "status": STATUSES[letter], **columns}
                for n, letter in enumerate(letters)
                if letter != "-"
            ],
        )
        for platform, letters in (("rocm", rocm), ("cuda", cuda))
    ]
    lost = [Gap(None, "a shard is missing", platform) for platform in gaps]
    return story.report_of(tests=Results(pl.concat(tests), gaps=lost))


@pytest.fixture
def shop(bot, new_repo, api):
    """Each letter is a test's status, and a dash is no result."""

    class Shop:
        repo = new_repo()
        store = story.install(bot.services.store, repo)
        path = f"/{repo.full_name}/backlog"

        def land(self, number, rocm, cuda="ppp", gaps=(), nightly="", **columns):
            report = report_with(rocm, cuda, tuple(gaps), **columns)
            story.record(self.store, self.repo, number, report, rocm, nightly)

        def get(self, **query):
            return api(self.path, **query)

    return Shop()


def test_standing_disagreements_by_reason_file_and_owner(api, busy):
    backlog = api(f"{busy}/backlog")
    assert (backlog["platform"], backlog["platforms"]) == ("rocm", ["rocm", "mi200"])
    assert [backlog[key] for key in ("standing", "resolved", "added")] == [30, 30, 20]
    assert [counts for _, *counts in groups(backlog)] == [[20, 0, 20], [10, 30, 0]]
    ops, fft = api(f"{busy}/backlog", by="file")["groups"]["rows"]
    assert (ops["name"], ops["age_days"], ops["age_is_minimum"]) == ("tests/test_ops.py", 19, False)
    assert (fft["age_days"], fft["age_is_minimum"], fft["issues"]) == (89, True, [story.ISSUE])
    owners = [group[:2] for group in groups(api(f"{busy}/backlog", by="owner"))]
    assert owners == [("@org/core", 20), ("@ada", 10), ("@org/signal", 10)]
    hers = api(f"{busy}/backlog", owner="@ada")
    assert {row["name"] for row in hers["rows"]} == {f"test_{n}" for n in range(30, 40)}
    assert hers["choices"]["file"] == {"tests/test_fft.py": 10}


def test_a_period_has_its_commits_and_its_burn_down(api, busy):
    first, last = (str(story.moment(day * story.A_DAY).date()) for day in (45, 75))
    backlog = api(f"{busy}/backlog", **{"from": first, "to": last})
    assert moves(backlog) == [(story.sha(70 * 5), 0, 20), (story.sha(50 * 5), 10, 0)]
    assert backlog["standing"] == 40
    ends = [(line["tests"][0], line["tests"][-1]) for line in backlog["burn_down"]["reasons"]]
    assert ends == [(30, 20), (0, 20)]
    ported = api(f"{busy}/backlog", show="resolved", commit=story.sha(50 * 5))["rows"]
    assert {(r["name"], r["outcome"]) for r in ported} == {
        (f"test_{n}", "passed") for n in range(10, 20)
    }
    assert api(f"{busy}/backlog", to="2001-01-01")["report"] is None


def test_the_csv_has_every_row_and_no_formula_or_secret(bot, visitor, busy, shop):
    def rows(path):
        return list(csv.DictReader(io.StringIO(visitor.get(f"{bot.url}{path}").text)))

    whole = rows(f"{busy}/backlog.csv?per_page=5")
    assert len(whole) == 30
    assert (whole[0]["test_file"], whole[0]["issue"]) == ("tests/test_fft.py", story.ISSUE)
    assert rows(f"{shop.path}.csv") == []
    shop.land(0, "spp", message=f"=1+1 ghp_{'a1B2' * 9}")
    assert [row["message"] for row in rows(f"{shop.path}.csv")] == ["'=1+1 ***"]


@pytest.mark.parametrize(
    "silent",
    [
        {"rocm": "--p", "gaps": ["rocm"]},
        {"rocm": "s-p", "cuda": "--p", "gaps": ["cuda"]},
        {"rocm": "s-p", "cuda": "ffp"},
    ],
)
def test_a_report_with_no_word_on_a_test_neither_resolves_it_nor_resets_its_age(shop, silent):
    shop.land(0, "s-p")
    shop.land(5, **silent)
    assert [shop.get()[key] for key in ("standing", "unconfirmed", "resolved")] == [2, 2, 0]
    shop.land(10, "s-p")
    assert (moves(shop.get()), [row["age_days"] for row in shop.get()["rows"]]) == ([], [2, 2])


def test_a_change_that_a_gap_hid_is_not_pinned_on_the_next_commit(shop):
    shop.land(0, "ppp")
    shop.land(1, "--p", gaps=["rocm"])
    shop.land(2, "spp")
    [commit] = shop.get()["commits"]
    assert commit["after_gap"]
    assert commit["compare_url"].endswith(f"{story.sha(0)}...{story.sha(2)}")


def test_a_test_that_fails_or_is_deleted_says_so_and_a_new_reason_is_no_news(shop):
    shop.land(0, "sss")
    shop.land(5, "f-s", "p-p", message="requires cuDNN and CUTLASS on sm90")
    backlog = shop.get()
    assert backlog["commits"][0]["outcomes"] == {"failed": 1, "removed": 1}
    [row] = backlog["rows"]
    assert (backlog["added"], row["age_days"]) == (0, 1)
    assert row["reason"] != "unclassified"


@pytest.mark.parametrize("smaller", ["", "smoke.yml"], ids=["push", "other nightly"])
def test_a_run_of_fewer_tests_resolves_only_those_that_it_covers(shop, smaller):
    shop.land(0, "sss", nightly="nightly.yml")
    shop.land(1, "s--", "p--", nightly=smaller)
    assert [shop.get()[key] for key in ("standing", "unconfirmed", "resolved")] == [3, 0, 0]
    shop.land(2, "ss-", "pp-", nightly="nightly.yml")
    shop.land(3, "p--", "p--", nightly=smaller)
    assert moves(shop.get()) == [(story.sha(3), 1, 0), (story.sha(2), 1, 0)]


def test_a_test_that_only_one_kind_of_run_skips_stands_until_that_kind_has_stopped(shop):
    # A push runs `a` everywhere, and skips `b` everywhere.
    shop.land(0, "ssp", nightly="nightly.yml")
    shop.land(1, "psp", "psp")
    assert [shop.get()[key] for key in ("standing", "unconfirmed", "resolved")] == [2, 0, 0]
    shop.land(15 * story.A_DAY, "psp", "psp")
    assert shop.get()["commits"][0]["outcomes"] == {"passed": 1, "not_on_reference": 1}


def test_what_a_nightly_shows_is_not_pinned_on_the_push_before_it(shop):
    shop.land(0, "p--", "p--")
    shop.land(1, "pss", nightly="nightly.yml")
    shop.land(2, "p--", "p--")
    shop.land(3, "pps", nightly="nightly.yml")
    backlog = shop.get()
    resolved, added = backlog["commits"]
    assert resolved["compare_url"].endswith(f"{story.sha(1)}...{story.sha(3)}")
    assert added["after_gap"] and backlog["rows"][0]["age_is_minimum"]


def test_late_and_repeated_reports_take_their_places(shop):
    shop.land(0, "ssp")
    shop.land(2, "psp")
    shop.land(1, "pps")
    assert moves(shop.get()) == [(story.sha(2), 1, 1), (story.sha(1), 2, 1)]
    shop.land(1, "psp")
    assert moves(shop.get()) == [(story.sha(1), 1, 0)]


def test_it_is_worked_out_from_older_reports_and_its_ages_outlast_them(bot, shop):
    db = bot.services.store.db
    for number, rocm in enumerate(["ppp", "spp", "ssp", "ssp"]):
        shop.land(5 * number, rocm)
    before = shop.get()
    db.execute(backlogs.delete().where(backlogs.c.repo_id == shop.repo.id))
    assert shop.get() == before
    old = reports.c.repo_id == shop.repo.id, reports.c.created_at < story.moment(15)
    db.execute(reports.delete().where(*old))
    shop.land(20, "ssp")
    assert [row["since_sha"] for row in shop.get()["rows"]] == [story.sha(5), story.sha(10)]


def test_owners_that_github_cannot_give_are_not_called_nobody(wire, shop, other_process):
    shop.land(0, "spp")
    wire.fail(f"GET /repos/{shop.repo.full_name}/contents", 403, times=3)
    assert "CODEOWNERS could not be read" in other_process().get(shop.path).text
    # A file or a filter has no room for that warning.
    for tail in (".csv", "?owner=@ada"):
        assert other_process().get(shop.path + tail).status_code == 503


def test_each_kind_of_run_has_a_line_and_missing_data_moves_none(api, text, shop):
    shop.land(0, "sss", nightly="nightly.yml")
    shop.land(1, "pp-", "pp-")
    shop.land(5, "ssp", nightly="nightly.yml")
    shop.land(6, "sp-", "pp-")
    shop.land(7, "-p-", "pp-", gaps=["rocm"])
    home = f"/{shop.repo.full_name}"
    pushes, nightly = api(home)["parity"]
    assert (pushes["latest"]["sha"], nightly["workflow"]) == (story.sha(6), "nightly.yml")
    page = " ".join(re.sub("<[^>]*>", "", text(home)).split())
    assert re.search(r"pushes 50.00% 1 disagreement ▼ down from 100.00% .* 1 later report", page)
    assert "nightly.yml 33.33% 2 disagreements ▲ up from 0.00%" in page and "≤ 100.00%" in page

    reference_only = Results(story.table("cuda", [{"name": "a"}]))
    story.record(
        shop.store, shop.repo, 10, story.report_of(tests=reference_only), "", "nightly.yml"
    )
    story.remember(shop.store, shop.repo, 10, reference_only, nightly=True)
    assert [line["incomplete_after"] for line in api(home)["parity"]] == [1, 1]
    assert "missing from the last report on nightly.yml" in text(shop.path)


def test_a_long_message_with_no_spaces_is_clipped_and_not_dropped(shop, text):
    shop.land(0, "spp", message=f"see https://tracker.example/{'x' * 300}/17")
    assert re.search("see https://tracker.example/x+…x+/17", text(shop.path))


def test_the_burn_down_starts_before_the_periods_first_report(shop):
    shop.land(0, "sss")
    shop.land(5, "pps")
    backlog = shop.get(**{"from": str(story.moment(5).date())})
    assert (backlog["resolved"], backlog["burn_down"]["reasons"][0]["tests"]) == (2, [3, 1])


def test_an_empty_page_says_what_is_lacking(bot, visitor, text, shop):
    shop.store.keep_config(b"suites: {tests: {reference: cuda}}")
    home = f"/{shop.repo.full_name}"
    assert all("platforms.NAME.workflow" in text(path) for path in (home, shop.path))
    for page in ("", "/breakages", "/backlog", "/backlog.csv", "/benchmarks", "/shifts"):
        assert visitor.get(f"{bot.url}{home}{page}?branch=mian").status_code == 404
