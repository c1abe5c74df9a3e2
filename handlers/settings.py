"""The only reader of the environment."""

import base64
import binascii
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import timedelta
from pathlib import Path

from bot.model.limits import MIB, Limits
from bot.model.notices import UserError

Environment = Mapping[str, str]

_SIZE = re.compile(r"(\d+) ?(?:([KMG])i?B?)?", re.IGNORECASE)
# Run by GitHub itself, unlike an Enterprise Server.
_HOSTED = r"github\.com|[\w-]+\.ghe\.com"
_STORE_PREFIX = "PARITYBOT_STORE_"
_NOTIFY_PREFIX = "PARITYBOT_NOTIFY_"
_LOG_LEVELS = ("debug", "info", "warning", "error")
_GETTING_STARTED = "Run `paritybot setup` to create an App, or `paritybot demo` to try it without."


@dataclass(frozen=True)
class Settings:
    app_id: str
    private_key: str = field(repr=False)
    webhook_secret: str = field(repr=False)
    api_url: str
    server_url: str
    data_dir: Path
    database_url: str = field(repr=False)
    storage_url: str
    public_url: str
    port: int
    grace_seconds: float
    limits: Limits
    # Pairs of our repository and the other one whose runs it may read, in lower case.
    allowed_repos: frozenset[tuple[str, str]]
    # Artifact buckets by name.
    stores: Mapping[str, str]
    webhooks: Mapping[str, str] = field(repr=False)
    poll_seconds: float
    # For signing in to the dashboard. Without them, private repositories have no pages.
    client_id: str
    client_secret: str = field(repr=False)
    sweep_seconds: float
    # The pauses between a task's tries. When they are used up, we give up.
    retry_seconds: tuple[float, ...]
    takeover_seconds: float
    worker_threads: int
    worker_nice: int
    creations_per_minute: int
    creations_per_hour: int
    # Connections to PostgreSQL: those of each process, and those of a worker's queue.
    db_pool_size: int
    queue_pool_size: int
    runs_per_day: int
    memory_budget: int
    keep_days: float
    keep_artifact_days: float
    # How long a repository's data stays after it has left the App.
    keep_removed: timedelta
    data_umask: int
    log_level: str


def environment() -> Environment:
    """The process's variables, over those of a `.env` file in the current folder."""
    if Path(".env").is_file():
        from dotenv import dotenv_values

        try:
            saved = dotenv_values(".env", encoding="utf-8-sig", interpolate=False)
        except (OSError, UnicodeError) as error:
            raise UserError(f".env cannot be read: {error}") from None
        # Into the process, since the S3 client looks there for its credentials.
        for name, value in saved.items():
            if value and not os.environ.get(name, "").strip():
                os.environ[name] = value
    return {name: value.strip() for name, value in os.environ.items() if value.strip()}


def process_variables() -> Environment:
    """Just as they are. In a CI job, a `.env` file would be the tested project's and not ours."""
    return dict(os.environ)


def set_variable(name: str, value: str) -> None:
    """For a library that takes its options from nowhere else."""
    os.environ[name] = value


def load_settings(env: Environment) -> Settings:
    absent = [name for name in ("GITHUB_APP_ID", "GITHUB_WEBHOOK_SECRET") if name not in env]
    if "GITHUB_PRIVATE_KEY" not in env and "GITHUB_PRIVATE_KEY_PATH" not in env:
        absent.append("GITHUB_PRIVATE_KEY or GITHUB_PRIVATE_KEY_PATH")
    if absent:
        raise UserError(f"not set: {', '.join(absent)}.\n{_GETTING_STARTED}")
    database_url, storage_url = storage_urls(env)
    per_minute, per_hour = _creations(env)
    return Settings(
        app_id=env["GITHUB_APP_ID"],
        private_key=_private_key(env),
        webhook_secret=env["GITHUB_WEBHOOK_SECRET"],
        api_url=api_url(env),
        server_url=server_url(env),
        data_dir=data_dir(env),
        database_url=database_url,
        storage_url=storage_url,
        public_url=_url(env, "PARITYBOT_PUBLIC_URL", ""),
        port=_port(env),
        grace_seconds=min(number(env, "PARITYBOT_GRACE_SECONDS", 10), 15),
        limits=limits(env),
        allowed_repos=_allowed_repos(env),
        stores=stores(env),
        webhooks=_webhooks(env),
        client_id=env.get("GITHUB_CLIENT_ID", ""),
        client_secret=env.get("GITHUB_CLIENT_SECRET", ""),
        poll_seconds=number(env, "PARITYBOT_POLL_SECONDS", 600),
        sweep_seconds=number(env, "PARITYBOT_SWEEP_SECONDS", 300),
        retry_seconds=_numbers(env, "PARITYBOT_RETRY_SECONDS", "1,5,20,60,180,600"),
        takeover_seconds=max(number(env, "PARITYBOT_TAKEOVER_SECONDS", 40), 3),
        worker_threads=max(int(number(env, "PARITYBOT_WORKER_THREADS", 4)), 1),
        worker_nice=int(number(env, "PARITYBOT_WORKER_NICE", 5)),
        creations_per_minute=per_minute,
        creations_per_hour=per_hour,
        db_pool_size=max(int(number(env, "PARITYBOT_DB_POOL_SIZE", 6)), 2),
        queue_pool_size=max(int(number(env, "PARITYBOT_QUEUE_POOL_SIZE", 6)), 3),
        memory_budget=int(number(env, "PARITYBOT_MEMORY_MIB", 1000) * MIB),
        runs_per_day=int(number(env, "PARITYBOT_RUNS_PER_DAY", 50)),
        keep_days=max(number(env, "PARITYBOT_KEEP_DAYS", 90), 1),
        keep_artifact_days=max(number(env, "PARITYBOT_KEEP_ARTIFACT_DAYS", 30), 1),
        keep_removed=timedelta(days=min(number(env, "PARITYBOT_KEEP_REMOVED_DAYS", 30), 36500)),
        data_umask=data_umask(env),
        log_level=_log_level(env),
    )


def limits_from_environment() -> Limits:
    return limits(environment())


def api_url(env: Environment) -> str:
    server = server_url(env)
    hosted = re.fullmatch(f"https://({_HOSTED})", server, re.IGNORECASE)
    default = f"https://api.{hosted[1]}" if hosted else f"{server}/api/v3"
    return _url(env, "GITHUB_API_URL", default)


def server_url(env: Environment) -> str:
    return _url(env, "GITHUB_SERVER_URL", "https://github.com")


def storage_urls(env: Environment) -> tuple[str, str]:
    """The database's and the result files'."""
    folder = data_dir(env)
    database = env.get("DATABASE_URL", f"sqlite:///{folder / 'paritybot.db'}")
    database = re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", database)
    if not database.startswith(("sqlite:///", "postgresql+psycopg://")):
        raise UserError("DATABASE_URL must start with postgresql://, postgres:// or sqlite:///")
    storage = env.get("PARITYBOT_STORAGE_URL", (folder / "results").as_uri())
    if not storage.startswith(("file://", "s3://")):
        raise UserError("PARITYBOT_STORAGE_URL must start with file:// or s3://")
    return database, storage


def stores(env: Environment) -> dict[str, str]:
    return {
        name.removeprefix(_STORE_PREFIX).lower().replace("_", "-"): url
        for name, url in env.items()
        if name.startswith(_STORE_PREFIX)
    }


def _webhooks(env: Environment) -> dict[str, str]:
    return {
        name.removeprefix(_NOTIFY_PREFIX).lower().replace("_", "-"): _url(env, name, "") and url
        for name, url in env.items()
        if name.startswith(_NOTIFY_PREFIX)
    }


def number(env: Environment, name: str, default: float) -> float:
    if name in env and not re.fullmatch(r"\d+(\.\d+)?", env[name]):
        raise UserError(f"{name} must be a number, not '{env[name]}'")
    return float(env.get(name, default))


def _numbers(env: Environment, name: str, default: str) -> tuple[float, ...]:
    parts = env.get(name, default).split(",")
    return tuple(number({name: part.strip()}, name, 0) for part in parts)


def _port(env: Environment) -> int:
    if not 0 < (port := int(number(env, "PORT", 3000))) < 65536:
        raise UserError(f"PORT must be from 1 to 65535, not {port}")
    return port


def _creations(env: Environment) -> tuple[int, int]:
    """GitHub allows 80 a minute and 500 an hour. An Enterprise Server has no limit by default."""
    hosted = re.fullmatch(rf"https://api\.(?:{_HOSTED})", api_url(env), re.IGNORECASE)
    per_minute = int(number(env, "PARITYBOT_CREATIONS_PER_MINUTE", 70 if hosted else 0))
    per_hour = number(env, "PARITYBOT_CREATIONS_PER_HOUR", 450 if hosted and per_minute else 0)
    return per_minute, int(per_hour)


def _log_level(env: Environment) -> str:
    if (level := env.get("PARITYBOT_LOG_LEVEL", "info").lower()) not in _LOG_LEVELS:
        raise UserError(f"PARITYBOT_LOG_LEVEL must be one of {', '.join(_LOG_LEVELS)}")
    return level.upper()


def data_dir(env: Environment) -> Path:
    return Path(env.get("PARITYBOT_DATA_DIR", "data")).expanduser().resolve()


def data_umask(env: Environment) -> int:
    """The permissions that stored data never has."""
    if not re.fullmatch("0{1,2}[0-7]{2}", given := env.get("PARITYBOT_DATA_UMASK", "077")):
        raise UserError(f"PARITYBOT_DATA_UMASK must be such as 077 or 027, not '{given}'")
    return int(given, 8)


def _url(env: Environment, name: str, default: str) -> str:
    if name in env and not re.match(r"https?://[^/\s]+", env[name]):
        raise UserError(f"{name} must start with https:// or http://")
    return env.get(name, default).rstrip("/")


def _private_key(env: Environment) -> str:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    name = "GITHUB_PRIVATE_KEY" if "GITHUB_PRIVATE_KEY" in env else "GITHUB_PRIVATE_KEY_PATH"
    try:
        pem = env.get("GITHUB_PRIVATE_KEY") or Path(env[name]).expanduser().read_text("utf-8-sig")
        pem = pem.strip("\"' \r\n")
        pem = pem if "-----" in pem else base64.b64decode(pem).decode()
        pem = pem.replace("\\r", "").replace("\\n", "\n")
        usable = isinstance(load_pem_private_key(pem.encode(), None), RSAPrivateKey)
    except OSError as error:
        raise UserError(f"{name}: {env[name]}: {error.strerror}") from None
    except (ValueError, TypeError, binascii.Error, UnsupportedAlgorithm):
        usable = False
    if not usable:
        raise UserError(f"{name} is not an RSA private key in PEM form, as GitHub gives for an App")
    return pem


def limits(env: Environment) -> Limits:
    given = {}
    for limit in fields(Limits):
        if (name := f"PARITYBOT_MAX_{limit.name.upper()}") in env:
            if not (found := _SIZE.fullmatch(env[name])):
                raise UserError(f"{name} must be a number such as 500 or 64MiB, not '{env[name]}'")
            given[limit.name] = int(found[1]) * 1024 ** " KMG".index((found[2] or " ").upper())
    return Limits(**given)


def _allowed_repos(env: Environment) -> frozenset[tuple[str, str]]:
    pairs = set()
    for pair in env.get("PARITYBOT_ALLOWED_REPOS", "").lower().replace(",", " ").split():
        if not (found := re.fullmatch(r"([\w.-]+/[\w.-]+)=([\w.-]+/[\w.-]+)", pair)):
            raise UserError(f"PARITYBOT_ALLOWED_REPOS: write '{pair}' as our/repo=their/repo")
        pairs.add((found[1], found[2]))
    return frozenset(pairs)
