"""The HTML writer, and the report.html of the command line."""

import json
import re
import subprocess
import sys
from html.parser import HTMLParser

from hypothesis import example, given
from hypothesis import strategies as st

from bot.render.document import (
    Bullets,
    Code,
    Details,
    Heading,
    Link,
    Listing,
    Paragraph,
    Strong,
    Table,
)
from bot.render.writers.html import html
from tests.support.reports import junit, write

PIECES = ["<b>", "</code>", "</pre>", '"', "'", "&lt;", "<!--", "x", " ", "\n", "\0", "\ud800"]


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text.encode().decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))

    def handle_endtag(self, tag):
        self.tags.append((f"/{tag}", []))

    def handle_data(self, data):
        self.text += data


def everywhere(text):
    spans = [text, Code(text), Strong(text), Link(text, f"https://example.com/{text}")]
    inner = [Heading(spans), Bullets([spans]), Table([text], [[spans]]), Listing([text])]
    return html([Paragraph(spans), Details(spans, inner)])


@given(st.lists(st.sampled_from(PIECES)).map("".join))
@example("".join(PIECES))
def test_no_text_changes_the_markup(text):
    page, plain = Parsed(everywhere(f"@{text}")), Parsed(everywhere("@"))
    assert page.tags == plain.tags
    # Four spans in each of five places, a column's title and the listing.
    assert plain.text.count("@") == 22
    readable = re.sub("\n+", " ", text).replace("\0", "").replace("\ud800", "")
    assert page.text == plain.text.replace("@", f"@{readable}")


def test_only_web_addresses_become_links():
    assert html([Paragraph(Link("log", "javascript:void(0)"))]) == ""


def test_a_cut_table_says_how_much_is_left():
    assert "and 8 more" in html([Table(["n"], [["1"], ["2"], ["3"]], total=10)], rows=2)


def paritybot(folder, *arguments):
    command = [sys.executable, "-X", "importtime", "-m", "handlers", *arguments, "--out", "out"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_compare_writes_html_markdown_and_json(tmp_path):
    write(tmp_path / "base", junit(pay="pass"))
    write(tmp_path / "head", junit(pay="fail"))
    done = paritybot(tmp_path, "compare", "base", "head", "--format", "json")
    assert json.loads((tmp_path / "out/report.json").read_text()) == json.loads(done.stdout)
    for name in ("report.html", "report.md"):
        assert "totals differ in pay" in (tmp_path / "out" / name).read_text("utf-8")


def test_parity_writes_one_bounded_page_that_fetches_nothing(tmp_path):
    for side, outcome in (("cuda", "pass"), ("rocm", "skip")):
        write(tmp_path / side, junit(**{f"test_{n:03}": outcome for n in range(300)}))
    done = paritybot(tmp_path, "parity", "cuda=cuda", "rocm=rocm")
    page = Parsed((tmp_path / "out/report.html").read_text("utf-8"))
    assert "test_199" in page.text and "and 100 more" in page.text
    assert [tag for tag, names in page.tags if {"src", "href"} & set(names)] == []
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "polars" in imported and not imported & {"flask", "jinja2"}
