"""Adding credentials to a `.env` file, which keeps every line that it had."""

import io
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from dotenv import dotenv_values

from bot.model.notices import UserError

CREDENTIALS = (
    "GITHUB_APP_ID",
    "GITHUB_PRIVATE_KEY",
    "GITHUB_PRIVATE_KEY_PATH",
    "GITHUB_WEBHOOK_SECRET",
    "GITHUB_CLIENT_ID",
    "GITHUB_CLIENT_SECRET",
)
# As bulky as the real values, and quoted like them.
_TRIAL = {"GITHUB_APP_ID": "0", "GITHUB_PRIVATE_KEY": "key\n" * 1000}


def values_in(path: Path) -> dict[str, str]:
    return _parsed(_text(path))


def rehearse(path: Path) -> None:
    """Does everything that `save` does, short of replacing the file."""
    _draft(path, _TRIAL).unlink()


def save(path: Path, values: Mapping[str, str]) -> None:
    draft = _draft(path, values)
    try:
        draft.replace(path.resolve())
    except OSError as error:
        draft.unlink()
        raise _unwritable(path, error) from None


def save_elsewhere(values: Mapping[str, str]) -> Path:
    """Saves to a new file if ours has gone wrong, since GitHub shows a key only once."""
    path = Path(tempfile.mkdtemp(prefix="paritybot-"), ".env")
    save(path, values)
    return path


def _draft(path: Path, values: Mapping[str, str]) -> Path:
    text, target = _extended(path, values), path.resolve()
    if target.exists() and not os.access(target, os.W_OK):
        raise UserError(f"{path} cannot be written: it is read-only")
    draft = None
    try:
        # mkstemp gives the file to its owner alone from the start.
        descriptor, name = tempfile.mkstemp(prefix=f"{target.name}.", dir=target.parent)
        draft = Path(name)
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(text.encode())
            stream.flush()
            os.fsync(descriptor)
            if target.exists() and os.geteuid() == 0:
                os.fchown(descriptor, target.stat().st_uid, target.stat().st_gid)
    except OSError as error:
        if draft:
            draft.unlink()
        raise _unwritable(path, error) from None
    return draft


def _extended(path: Path, values: Mapping[str, str]) -> str:
    text = _text(path)
    before = _parsed(text)
    if held := [name for name in CREDENTIALS if name in before]:
        raise UserError(
            f"{path} already holds {', '.join(held)}. Check that App with `paritybot doctor`, "
            "or remove those lines or give another --env-file to create a new one."
        )
    if text and not text.endswith("\n"):
        text += "\n"
    # Of two lines for one name, the later counts.
    text += "".join(_line(*pair) for pair in values.items() if before.get(pair[0]) != pair[1])
    if _parsed(text) != {**before, **values}:
        raise UserError(f"{path} cannot be added to: one of its lines leaves a quote open")
    return text


def _line(name: str, value: str) -> str:
    if not any(char in value for char in " \n#'\"\\"):
        return f"{name}={value}\n"
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'{name}="{escaped}"\n'


def _text(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is not a plain file")
        return path.read_bytes().decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise UserError(f"{path} cannot be read: it is not UTF-8") from None


def _parsed(text: str) -> dict[str, str]:
    values = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value and value.strip()}


def _unwritable(path: Path, error: OSError) -> UserError:
    return UserError(f"{path} cannot be written: {error.strerror}")
