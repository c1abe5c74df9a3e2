"""The only reader of the environment, with the variables that several commands share."""

import os
import re
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from urllib.parse import urlsplit

from bot.model.limits import Limits, variable
from bot.model.notices import UserError

Environment = Mapping[str, str]

_SIZE = re.compile(r"(\d+) ?(?:([KMG])i?B?)?", re.IGNORECASE)
# Run by GitHub itself, unlike an Enterprise Server.
HOSTED = r"github\.com|[\w-]+\.ghe\.com"


def environment() -> Environment:
    """Gives the process's variables, over those of a `.env` file in the current folder."""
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
    _trim_aws_variables()
    return {name: value.strip() for name, value in os.environ.items() if value.strip()}


def process_variables() -> Environment:
    """Gives the process's own variables. In a CI job, `.env` would be the tested project's."""
    variables = dict(os.environ)
    _trim_aws_variables()
    return variables


def _trim_aws_variables() -> None:
    # The S3 client reads them itself, and would sign with an empty region or a pasted newline.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        if value := os.environ.pop(name).strip():
            os.environ[name] = value


def set_variable(name: str, value: str) -> None:
    """Sets a variable, for a library that takes its options from nowhere else."""
    os.environ[name] = value


def limits_from_environment() -> Limits:
    return limits(environment())


def api_url(env: Environment) -> str:
    server = server_url(env)
    hosted = re.fullmatch(f"https://({HOSTED})", server, re.IGNORECASE)
    default = f"https://api.{hosted[1]}" if hosted else f"{server}/api/v3"
    return url(env, "GITHUB_API_URL", default)


def server_url(env: Environment) -> str:
    return url(env, "GITHUB_SERVER_URL", "https://github.com")


def storage_urls(env: Environment) -> tuple[str, str]:
    """Gives the URLs of the database and of the result files."""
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
    return {name: env[variable] for name, variable in _named(env, "PARITYBOT_STORE_").items()}


def webhooks(env: Environment) -> dict[str, str]:
    named = _named(env, "PARITYBOT_NOTIFY_").items()
    return {name: url(env, variable, "") and env[variable] for name, variable in named}


def _named(env: Environment, prefix: str) -> dict[str, str]:
    """Gives the variables with this prefix, by the names that a config has for them."""
    found = (variable for variable in env if variable.startswith(prefix))
    return {one.removeprefix(prefix).lower().replace("_", "-"): one for one in found}


def data_dir(env: Environment) -> Path:
    return Path(env.get("PARITYBOT_DATA_DIR", "data")).expanduser().resolve()


def data_umask(env: Environment) -> int:
    """Gives the permissions that stored data never has."""
    if not re.fullmatch("0{1,2}[0-7]{2}", given := env.get("PARITYBOT_DATA_UMASK", "077")):
        raise UserError(f"PARITYBOT_DATA_UMASK must be such as 077 or 027, not '{given}'")
    return int(given, 8)


def url(env: Environment, name: str, default: str) -> str:
    if name in env and not re.match(r"https?://[^/\s]+", env[name]):
        raise UserError(f"{name} must start with https:// or http://")
    check_port(name, env.get(name, ""))
    return env.get(name, default).rstrip("/")


def check_port(name: str, address: str) -> None:
    try:
        is_valid = urlsplit(address).port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UserError(f"{name} must have a valid host, and any port must be from 1 to 65535")


def limits(env: Environment) -> Limits:
    given = {}
    for limit in fields(Limits):
        if (name := variable(limit.name)) in env:
            if not (found := _SIZE.fullmatch(env[name])):
                raise UserError(f"{name} must be a number such as 500 or 64MiB, not '{env[name]}'")
            given[limit.name] = int(found[1]) * 1024 ** " KMG".index((found[2] or " ").upper())
    return Limits(**given)
