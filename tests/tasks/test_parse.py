"""What counts as a slash command in a comment."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.tasks.commands.parse import find_command


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("/parity", ""),
        ("Thanks!\r\n\r\n/Parity  why build \r\n/parity rerun", "why build"),
        ("```\n/parity rerun\n```\n/parity why", "why"),
        ("> /parity rerun\n\n/parity why", "why"),
        ("> quoted\n/parity why", "why"),
        ("A stray ` is no code.\n/parity why", "why"),
        ("/parity accept unit `a*b*` is _known_", "accept unit `a*b*` is _known_"),
        ("Try /parity rerun", None),
        ("/paritybot rerun", None),
        ("`/parity rerun`", None),
        ("    /parity rerun", None),
        ("````\n```\n/parity rerun\n````", None),
        ("Type `this\n/parity rerun\nhere`", None),
        ("<!--\n/parity rerun\n-->", None),
        ("<pre>\n/parity rerun\n</pre>", None),
        ("> quoted\u2028/parity rerun", None),
    ],
)
def test_a_command_starts_its_line_outside_quotes_and_code(body, found):
    assert find_command(body) == found


@given(st.lists(st.sampled_from(["/parity rerun", "\n", "\r\n", "`", "```", "<", "\x0c", " "])))
def test_nothing_that_is_quoted_or_fenced_is_a_command(parts):
    text = "".join(parts)
    for hidden in ("> " + text.replace("\n", "\n> "), f"~~~\n{text}\n~~~"):
        assert find_command(hidden) is None
        assert find_command(f"{hidden}\n\n/parity why") == "why"
