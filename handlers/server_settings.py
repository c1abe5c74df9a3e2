"""The server's settings. A field's variable is PARITYBOT_ and its name, unless it gives another."""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, TypeVar

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from bot.model.limits import MIB, Limits
from bot.model.notices import UserError
from handlers import settings
from handlers.settings import Environment

_LOG_LEVELS = ("debug", "info", "warning", "error")
# Where a container or a Heroku dyno states its memory, under cgroup v2 and v1.
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_GETTING_STARTED = "Run `paritybot setup` to create an App, or `paritybot demo` to try it without."


def _number(text: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise ValueError(f"must be a number, not '{text}'")
    return float(text)


def _port(port: int) -> int:
    if not 0 < port < 65536:
        raise ValueError(f"must be from 1 to 65535, not {port}")
    return port


def _log_level(level: str) -> str:
    if level.lower() not in _LOG_LEVELS:
        raise ValueError(f"must be one of {', '.join(_LOG_LEVELS)}")
    return level.upper()


def _repo_pairs(text: str) -> set[tuple[str, str]]:
    pairs = set()
    for pair in text.lower().replace(",", " ").split():
        if not (found := re.fullmatch(r"([\w.-]+/[\w.-]+)=([\w.-]+/[\w.-]+)", pair)):
            raise ValueError(f"must hold pairs such as our/repo=their/repo, not '{pair}'")
        pairs.add((found[1], found[2]))
    return pairs


def _default_memory_mib() -> float:
    """Gives 1000, or half of a container's memory if that is less."""
    budgets = [1000.0]
    for file in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):
            budgets.append(int(Path(file).read_text()) / MIB / 2)
    return min(budgets)


def _at_least(least: float) -> AfterValidator:
    return AfterValidator(lambda value: max(value, least))


def _variable(field: str) -> str:
    return f"PARITYBOT_{field.upper()}"


Number = Annotated[float, BeforeValidator(_number)]
Count = Annotated[int, BeforeValidator(lambda text: int(_number(text)))]
Numbers = Annotated[tuple[Number, ...], BeforeValidator(lambda text: re.split(r" *, *", text))]
Model = TypeVar("Model", bound=BaseModel)


class Options(BaseModel, frozen=True, alias_generator=_variable):
    """The settings that an operator may leave out."""

    api_url: str
    server_url: str
    data_dir: Path
    data_umask: int
    database_url: str = Field(repr=False)
    storage_url: str
    public_url: str
    port: Annotated[Count, AfterValidator(_port)] = Field(3000, alias="PORT")
    grace_seconds: Annotated[Number, AfterValidator(lambda seconds: min(seconds, 15))] = 10
    limits: Limits
    # Pairs of our repository and the other one whose runs it may read, in lower case.
    allowed_repos: Annotated[frozenset[tuple[str, str]], BeforeValidator(_repo_pairs)] = frozenset()
    # Artifact buckets by name.
    stores: Mapping[str, str]
    webhooks: Mapping[str, str] = Field(repr=False)
    # For signing in to the dashboard. Without them, private repositories have no pages.
    client_id: str = Field("", alias="GITHUB_CLIENT_ID")
    client_secret: str = Field("", alias="GITHUB_CLIENT_SECRET", repr=False)
    poll_seconds: Number = 600
    sweep_seconds: Number = 300
    # The pauses between a task's tries. When they are used up, we give up.
    retry_seconds: Numbers = (1, 5, 20, 60, 180, 600)
    takeover_seconds: Annotated[Number, _at_least(3)] = 40
    worker_threads: Annotated[Count, _at_least(1)] = 4
    worker_nice: Count = 5
    # GitHub allows 80 a minute and 500 an hour. An Enterprise Server has no limit by default.
    creations_per_minute: Count = 70
    creations_per_hour: Count = 450
    # Connections to PostgreSQL: those of each process, and those of a worker's queue.
    db_pool_size: Annotated[Count, _at_least(2)] = 6
    queue_pool_size: Annotated[Count, _at_least(3)] = 6
    runs_per_day: Count = 50
    memory_mib: Number = Field(default_factory=_default_memory_mib)
    keep_days: Annotated[Number, _at_least(1)] = 90
    keep_artifact_days: Annotated[Number, _at_least(1)] = 30
    keep_removed_days: Number = 30
    log_level: Annotated[str, AfterValidator(_log_level)] = "INFO"

    @property
    def memory_budget(self) -> int:
        return int(self.memory_mib * MIB)

    @property
    def keep_removed(self) -> timedelta:
        """Gives how long a repository's data stays after it has left the App."""
        return timedelta(days=min(self.keep_removed_days, 36500))


class Settings(Options, frozen=True):
    app_id: str = Field(alias="GITHUB_APP_ID")
    private_key: str = Field(repr=False)
    webhook_secret: str = Field(alias="GITHUB_WEBHOOK_SECRET", repr=False)


def load_settings(env: Environment) -> Settings:
    absent = [name for name in ("GITHUB_APP_ID", "GITHUB_WEBHOOK_SECRET") if name not in env]
    if "GITHUB_PRIVATE_KEY" not in env and "GITHUB_PRIVATE_KEY_PATH" not in env:
        absent.append("GITHUB_PRIVATE_KEY or GITHUB_PRIVATE_KEY_PATH")
    if absent:
        raise UserError(f"not set: {', '.join(absent)}.\n{_GETTING_STARTED}")
    return validated(Settings, env, private_key=_private_key(env))


def validated(model: type[Model], env: Environment, **fields: object) -> Model:
    """Gives the model with these fields, those that commands share, and the other variables."""
    fields["database_url"], fields["storage_url"] = settings.storage_urls(env)
    fields |= {
        "api_url": (api_url := settings.api_url(env)),
        "server_url": settings.server_url(env),
        "public_url": settings.url(env, "PARITYBOT_PUBLIC_URL", ""),
        "data_dir": settings.data_dir(env),
        "data_umask": settings.data_umask(env),
        "limits": settings.limits(env),
        "stores": settings.stores(env),
        "webhooks": settings.webhooks(env),
    }
    given: dict[str, Any] = {**env, **{_variable(name): value for name, value in fields.items()}}
    per_minute, per_hour = _variable("creations_per_minute"), _variable("creations_per_hour")
    if not re.fullmatch(rf"https://api\.(?:{settings.HOSTED})", api_url, re.IGNORECASE):
        given = {per_minute: "0", per_hour: "0"} | given
    elif re.fullmatch(r"0+(\.\d+)?", given.get(per_minute, "")):
        given.setdefault(per_hour, "0")
    try:
        return model.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{first['loc'][0]} {first['ctx']['error']}") from None


def _private_key(env: Environment) -> str:
    name = "GITHUB_PRIVATE_KEY" if "GITHUB_PRIVATE_KEY" in env else "GITHUB_PRIVATE_KEY_PATH"
    try:
        pem = env.get("GITHUB_PRIVATE_KEY") or Path(env[name]).expanduser().read_text("utf-8-sig")
        pem = pem.strip("\"' \r\n")
        pem = pem if "-----" in pem else base64.b64decode(pem).decode()
        pem = pem.replace("\\r", "").replace("\\n", "\n")
        usable = isinstance(load_pem_private_key(pem.encode(), None), RSAPrivateKey)
    except OSError as error:
        raise UserError(f"{name}: {env[name]}: {error.strerror}") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        usable = False
    if not usable:
        raise UserError(f"{name} is not an RSA private key in PEM form, as GitHub gives for an App")
    return pem
