"""The manual against the code. `tests/config/test_config.py` does the same for the config."""

import re
from dataclasses import asdict
from pathlib import Path

import click
import pytest

from bot.model.limits import Limits
from bot.tasks.commands.parse import VERBS
from handlers import settings
from handlers.cli.main import main
from handlers.server_settings import Options

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = {page: page.read_text() for page in (*ROOT.glob("*.md"), *DOCS.rglob("*.md"))}
MANUAL = "\n".join(text for page, text in PAGES.items() if page.name != "CHANGELOG.md")
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")
VARIABLE = re.compile(r"PARITYBOT_[A-Z_]*[A-Z]\b")
# The rest of such a name is a limit, or is the operator's choice.
FAMILIES = "_(MAX|STORE|NOTIFY)_"


def prose(page):
    return FENCED.sub("", PAGES[page])


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def typed(page):
    """Gives each line and span that a reader might type."""
    for language, block in FENCED.findall(PAGES[page]):
        if language in ("sh", "console"):
            lines = block.replace("\\\n", " ").splitlines()
            yield from (line for line in lines if language == "sh" or line.startswith("$ "))
    yield from re.findall(r"`([^`]+)`", prose(page))


def walk(command, name=""):
    yield name, command
    if isinstance(command, click.Group):
        for word in command.list_commands(None):
            yield from walk(command.get_command(None, word), f"{name} {word}".strip())


def flags(command):
    options = (one for one in command.params if isinstance(one, click.Option) and not one.hidden)
    return {flag for option in options for flag in option.opts}


def source():
    files = (file for folder in ("bot", "handlers") for file in (ROOT / folder).rglob("*.py"))
    return "\n".join(file.read_text() for file in files)


@pytest.fixture(scope="module")
def commands():
    return dict(walk(main))


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        (page.name, file.name, anchor)
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {file for file, _ in links(index)} == {index}


def test_every_path_that_a_page_names_exists():
    paths = re.findall(r"(?<![\w/])(?:bot|handlers|benchmarks|examples)/[\w/.-]*\w", MANUAL)
    modules = re.findall(r"(?:-m |`)benchmarks\.([a-z_]+)", MANUAL)
    scripts = {file.stem for file in (ROOT / "benchmarks").iterdir()}
    # The one that is missing is Helion's.
    assert {path for path in paths if not (ROOT / path).exists()} == {"benchmarks/run.py"}
    assert set(modules) <= scripts


def test_every_command_that_a_page_shows_exists_with_its_flags(commands):
    shown = [
        found
        for page in PAGES
        for line in typed(page)
        for found in re.findall(r"(?:^|\$ |=\S+ |\) )paritybot ([a-z].*)", line)
    ]
    assert len(shown) > 50
    for line in shown:
        own = re.split(r" -- | #", line)[0]
        first, *rest = own.split()
        name = f"{first} {rest[0]}" if rest and hasattr(commands[first], "commands") else first
        assert set(FLAG.findall(own)) <= flags(commands[name]), line


def test_every_command_and_flag_is_documented(commands):
    page = PAGES[DOCS / "reference/cli.md"]
    assert [name for name in main.list_commands(None) if f"`{name}" not in page] == []
    # Only action.yml runs `ci`, and its inputs are documented instead.
    used = {flag for name, one in commands.items() if name not in ("", "ci") for flag in flags(one)}
    assert {flag for flag in used if flag.startswith("--")} - set(FLAG.findall(MANUAL)) == set()


def variables(text):
    return {name for name in VARIABLE.findall(text) if not re.search(FAMILIES, name)}


def test_the_variables_are_those_that_the_code_reads_with_their_defaults():
    page = PAGES[DOCS / "reference/variables.md"]
    # The other fields are worked out from variables that the source names.
    optional = {one.alias: one for one in Options.model_fields.values() if not one.is_required()}
    assert variables(page) == variables(MANUAL) == variables(" ".join([source(), *optional]))
    for name, field in optional.items():
        assert f"`{name}`" in page
        if isinstance(field.default, int):
            assert re.search(rf"^\| `{name}` \| {field.default}\b", page, re.M), name


def test_the_limits_are_listed_with_their_defaults():
    page, listed = PAGES[DOCS / "reference/limits.md"], {}
    for name, default in re.findall(r"^\| `([A-Z_]+)` \| (.*?) \|", page, re.M):
        listed[f"PARITYBOT_MAX_{name}"] = default.replace(",", "")
    assert listed.keys() == {f"PARITYBOT_MAX_{name.upper()}" for name in asdict(Limits())}
    assert settings.limits(listed) == Limits()


def test_the_slash_commands_are_listed_as_the_app_takes_them():
    listed = re.findall(r"^\| `/parity ?(.*?)` \|", PAGES[DOCS / "reference/commands.md"], re.M)
    assert set(listed) == {verb.usage for verb in VERBS.values() if not verb.button_only}
    assert set(re.findall(r"(?:^|`)/parity ([a-z]+)", MANUAL, re.M)) <= VERBS.keys()
