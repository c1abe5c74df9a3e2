"""Foreign text stays text, judged by the parser that GitHub uses."""

import re
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.render.document import Bullets, Code, Details, Heading, Listing, Paragraph, Table
from bot.render.writers.markdown import fitted, markdown
from bot.render.writers.terminal import terminal

PIECES = [
    *"`|\\*_~[]()<>!#&$\n\r\t ", "```", "<!-- paritybot -->", "</details>", "<b>", "@team", "#12",
    "GH-3", "https://example.test", "www.example.test", "\x1b[31m", "\u202e", "&lt;", "a", "合",
]  # fmt: skip
hostile = st.lists(st.sampled_from(PIECES), max_size=8).map(lambda parts: f"x{''.join(parts)}x")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.code, self.prose, self._in_code = [], [], [], False
        self.feed(cmarkgfm.github_flavored_markdown_to_html(text, Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self._in_code = tag == "code"

    def handle_endtag(self, tag):
        self._in_code = False

    def handle_data(self, data):
        (self.code if self._in_code else self.prose).append(data)


def everywhere(text):
    table = Table(["Test", text], [[Code(text), text], [[Code(text), " ", Code(text)], ""]])
    inner = [table, Listing([text, text]), Bullets([Code(text), text])]
    return [Heading(text), Paragraph([text, " ", Code(text)]), Details([text, Code(text)], inner)]


@settings(max_examples=400)
@given(hostile)
def test_no_text_changes_the_structure_or_notifies(text):
    written = markdown(everywhere(text))
    page = Page(written)
    assert page.tags == Page(markdown(everywhere("plain"))).tags
    assert {"table", "details", "li", "pre", "code"} <= set(page.tags)
    assert "<!--" not in written
    assert not re.search(r"@\w|#\d|GH-\d", "".join(page.prose))


@given(hostile.filter(lambda text: text.isprintable()))
def test_a_name_in_a_table_reads_as_it_was_written(text):
    [shown] = Page(markdown([Table(["Test"], [[Code(text)]])])).code
    assert shown.replace("\u2060", "") == text


@given(hostile)
def test_the_terminal_gets_no_control_characters(text):
    written = terminal(everywhere(text))
    assert written.replace("\n", "").isprintable()
    assert "Test" in written and "x" in written


def test_a_long_report_drops_rows_says_how_many_and_keeps_its_gaps():
    gaps = [f"shard {number} is missing" for number in range(40)]
    rows = [[Code("合" * 100)]] * 500
    text = fitted([Heading("Verdict"), Table(["Test"], rows, total=9000), Bullets(gaps)], 200, 5000)
    assert len(text.encode()) <= 5000
    assert all(gap in text for gap in gaps)
    assert f"and {9000 - text.count('合' * 100):,} more." in text


def test_more_gaps_than_can_fit_are_counted():
    text = fitted([Heading("Verdict"), Bullets(["a gap " * 10] * 5000)], 10, 5000)
    assert f"and {5000 - text.count('- a gap'):,} more" in text
