"""Taking the plain cases out of a report first must never change what is read from it."""

from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.formats.contents import ReadOptions, read_contents
from bot.formats.files import File
from bot.formats.tests.junit import parser
from bot.formats.tests.junit.plain_cases import MARK, take_plain_cases
from bot.model.limits import Limits


def read(data, depth=200):
    contents = read_contents(
        [File("report.xml", data)], ReadOptions(limits=Limits(xml_depth=depth))
    )
    assert not [gap for gap in contents.gaps if "reader failed" in gap.message]
    return contents.cases.rows(named=True), contents.reports, contents.gaps, contents.notes


def read_by_expat_alone(data, depth=200):
    with mock.patch.object(parser, "take_plain_cases", lambda _: None):
        return read(data, depth)


def seldom(usual, rare):
    return st.integers(0, 11).flatmap(lambda n: usual if n < 11 else rare)


def attributes(**values):
    return "".join(f' {name}="{value}"' for name, value in values.items() if value is not None)


AWKWARD = ["&lt;", "&#10;", "&", "<", ">", "]]>", "--", "?>", "'", '"', "\t", "\n", "\r\n", "é"]
AWKWARD += ["\x1b[31m", "#x1B[0m", "\x00", "\x7f", "\ufffe", "\udcff", " ", MARK]
texts = seldom(
    st.sampled_from(["a", "b", "c d", " e ", ""]),
    st.lists(st.sampled_from(["a", *AWKWARD]), max_size=3).map("".join),
)
spaces = st.sampled_from(["", "", " ", "\n  ", "\r\n\t"])


@st.composite
def children(draw, inside=texts):
    tag = draw(st.sampled_from(["skipped"] * 5 + ["failure", "error", "rerun", "system-out"]))
    kind = draw(st.sampled_from([None, "pytest.skip", "pytest.xfail"]))
    start = tag + attributes(type=kind, message=draw(st.none() | texts))
    return draw(
        st.sampled_from([f"<{start}/>", f"<{start} />", f"<{start}>{draw(inside)}</{tag}>"])
    )


@st.composite
def cases(draw, inside=None):
    start = "testcase" + attributes(
        classname=draw(seldom(st.just("a"), st.none())),
        name=draw(texts),
        time=draw(st.sampled_from(["0.5", "2"])),
        status=draw(seldom(st.none(), st.sampled_from(["fail", "notrun"]))),
    )
    held = draw(st.lists(children() if inside is None else inside, max_size=2))
    if not held and draw(st.booleans()):
        return f"<{start}{draw(spaces)}/>"
    return f"<{start}>{draw(spaces)}{''.join(held)}{draw(spaces)}</testcase>"


def several(parts):
    return st.lists(st.tuples(parts, spaces).map("".join), min_size=1, max_size=4).map("".join)


@st.composite
def suites(draw, inside):
    own = attributes(
        name=draw(st.sampled_from(["pytest", "shop"])),
        file=draw(st.sampled_from([None, "cart.py", "till.py"])),
        tests=draw(st.sampled_from([None, 1])),
        failures=draw(st.sampled_from([None, 1])),
    )
    return f"<testsuite{own}>{draw(several(inside))}</testsuite>"


@st.composite
def lookalikes(draw):
    around = ["<!--{}-->", "<![CDATA[{}]]>", "<?note {}?>", "<group>{}</group>", '<a b="{}"/>']
    around += ["<system-out>{}</system-out>", f"<{MARK}/><!--{{}}-->"]
    return draw(st.sampled_from(around)).format(draw(several(cases())))


nested = cases(cases() | children(several(cases())) | lookalikes())
contents = seldom(cases(), st.one_of(nested, lookalikes(), children(), suites(cases())))
roots = several(suites(contents)).map("<testsuites>{}</testsuites>".format)
reports = st.builds(
    lambda start, root, share: (start + root)[:share].encode(errors="surrogateescape"),
    st.sampled_from(["", "\ufeff", '<?xml version="1.0" encoding="ISO-8859-1"?>\n']),
    seldom(roots | suites(contents), cases()),
    seldom(st.none(), st.integers(0, 600)),
)


@settings(max_examples=400)
@given(reports, seldom(st.just(200), st.integers(1, 4)))
def test_any_report_reads_as_it_does_with_expat_alone(data, depth):
    assert read(data, depth) == read_by_expat_alone(data, depth)


@pytest.mark.parametrize(
    "around",
    [
        "<!--{}-->",
        "<![CDATA[{}]]>",
        "<?note {}?>",
        f"<{MARK}/><!--{{}}-->",
        '<testcase name="real"><failure>one {} two</failure></testcase>',
        '<testcase name="real">{}<failure/></testcase>',
        "<failure>one {} two</failure>",
    ],
)
def test_what_only_looks_like_plain_cases_is_left_to_expat(around):
    inner = '<testcase name="a"/> <testcase name="b"><skipped/></testcase> '
    data = f'<testsuite>{around.format(inner)}<testcase name="last"/></testsuite>'.encode()
    assert read(data) == read_by_expat_alone(data)


@pytest.mark.parametrize(
    "case",
    ['<testcase name="a{}b"/>', '<testcase name="a"><skipped>b]]{}c</skipped></testcase>'],
)
def test_each_character_is_taken_only_where_it_means_itself(case):
    for character in map(chr, range(129)):
        data = f'<testsuite><testcase name="first"/>{case.format(character)}</testsuite>'.encode()
        assert read(data) == read_by_expat_alone(data), repr(character)


@pytest.mark.parametrize(
    "inside",
    [
        '<testcase name="a" classname="a" status="notrun"><skipped message="No file"/></testcase>',
        '<testcase name="a" classname="a" status="fail"/>',
        '<testcase name="a"><skipped type="pytest.xfail"/></testcase>',
        '<testcase name="a"><skipped message="&lt; --rerun-disabled-tests"/></testcase>'
        '<testcase name="b"><skipped/></testcase>',
    ],
)
def test_what_is_judged_of_a_whole_report_counts_plain_cases_like_others(inside):
    data = f'<testsuite failures="1">{inside}</testsuite>'.encode()
    assert read(data) == read_by_expat_alone(data)


def test_an_attribute_that_stands_twice_is_broken_xml():
    _, _, [gap], _ = read(b'<testsuite><testcase name="a" name="b"/></testsuite>')
    assert "duplicate attribute" in gap.message


@pytest.mark.parametrize(
    "case",
    [
        '<testcase classname="C" name="t" time="0.1" file="f.py" />',
        '<testcase classname="C" name="t"><skipped type="x" message="y">z</skipped></testcase>',
        '<testcase name="t" classname="C" time="1">\n    <skipped/>\n  </testcase>\n  ',
        '<testcase classname="C" name="t" time="0.002">\n    </testcase>\n',
    ],
)
def test_expat_is_spared_what_the_usual_writers_write(case):
    split = take_plain_cases(f"<testsuite>{case * 50}</testsuite>".encode())
    assert split.rest == f"<testsuite><{MARK}/></testsuite>".encode()
    assert len(split.plain) == 50
