"""Files that an earlier release stored must still open.

`python -m tests.store.test_documents` stores today's, under the format's version. Once a version
has been released, its folder must stay as it is.
"""

import shutil
import tempfile
from pathlib import Path

import pytest

from bot.model.report import Report
from bot.model.results import Contents
from bot.render.checks import comment_body
from bot.store.blobs import FORMAT_VERSION, Blobs
from tests.scenarios.story import land, propose
from tests.support.deployment import deployment
from tests.support.reports import junit, timings

DOCUMENTS = Path(__file__).parent / "documents"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def blobs(request):
    return Blobs((DOCUMENTS / str(request.param)).as_uri())


def test_a_stored_report_reads_as_it_did(blobs):
    comment = comment_body(blobs.load("report", Report), "")
    assert comment.partition("\n")[0].endswith("1 new test failure, 1 slower benchmark")
    assert "`Cart::pay`" in comment


def test_a_parsed_artifact_opens(blobs):
    assert sorted(blobs.load("junit", Contents).cases["name"]) == ["add", "pay"]
    assert [each.value for each in blobs.load("bench", Contents).measurements] == [3.0]


def _store_todays():
    from bot.store.tables import artifacts, reports

    with tempfile.TemporaryDirectory() as folder, deployment(Path(folder), {}) as site:
        site.serve()
        repo = site.hub.create_repo("org/shop")
        land(repo, {"junit": junit(add="pass", pay="pass"), "bench": timings(sort=1.0)})
        pull = propose(repo, {"junit": junit(add="pass", pay="fail"), "bench": timings(sort=3.0)})
        site.settle()
        rows = {row.name: row for row in site.db.find(artifacts, run_id=repo.runs[-1].id)}
        rows["report"] = site.db.one(reports, sha=pull.sha)
        target = DOCUMENTS / str(FORMAT_VERSION)
        shutil.rmtree(target, ignore_errors=True)
        for name, row in rows.items():
            shutil.copytree(Path(folder, "results", row.folder), target / name)


if __name__ == "__main__":
    _store_todays()
