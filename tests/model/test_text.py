"""Bytes as text, in the shapes that a library which guesses encodings gets wrong."""

import re

import pytest

from bot.model.text import colour_codes, decode


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("5 µs".encode("cp1252"), "5 µs"),
        ("5 µs".encode("utf-16-le"), "5 µs"),
        ("5 µs!".encode("utf-16")[:-1], "5 µs\ufffd"),
        ("5 µs é".encode()[:-1], "5 µs \ufffd"),
        ("5 µs ".encode() + b"\xff\n", "5 µs \ufffd\n"),
    ],
)
def test_short_or_damaged_text_keeps_its_encoding(data, text):
    assert decode(data) == text


def test_a_colour_code_goes_whole_and_one_that_was_cut_short_takes_nothing_with_it():
    text = "\x1b[01;31m\x1b[Kerror\x1b(B\x1b[m: \x1b[3</failure>"
    assert re.sub(colour_codes(), "", text) == "error: \x1b[3</failure>"
