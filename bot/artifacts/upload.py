"""Stores schema v3 records where and how PyTorch's benchmark database expects them."""

import gzip
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from bot.formats.fields import BrokenJsonError, parse_json, records_of
from bot.model.masking import mask_name, masked_data
from bot.model.notices import UserError
from bot.model.text import decode

Json = dict[str, Any]

_METADATA_KEYS = (
    *("timestamp", "schema_version", "name", "repo", "head_branch", "head_sha"),
    *("workflow_id", "run_attempt", "job_id"),
)
_KEY_PARTS = {
    "schema_version": ("v3", "v3"),
    "repo": (r"\w[\w.-]*/(?!\.\.?$)[\w.-]+", "like OWNER/NAME"),
    "workflow_id": (r"[0-9]+", "a whole number"),
    "job_id": (r"[0-9]+", "a whole number"),
}
# With none of these sets, obstore would wait on the machine's metadata address.
_CREDENTIALS = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
)
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_RETRIES = 3


@dataclass(frozen=True)
class Job:
    """What the CI job knows and its records do not."""

    metadata: Json
    runners: list[Json]
    dependencies: Json
    benchmark_name: str = ""

    def __post_init__(self) -> None:
        if absent := [key for key in _METADATA_KEYS if key not in self.metadata]:
            raise UserError(f"--metadata lacks {', '.join(absent)}")
        for key, (pattern, wanted) in _KEY_PARTS.items():
            if not re.fullmatch(pattern, str(self.metadata[key])):
                raise UserError(f"--metadata: {key} is {self.metadata[key]!r}; it must be {wanted}")

    def key(self, file_name: str) -> str:
        stem, dot, suffix = file_name.rpartition(".")
        folders = [str(self.metadata[part]) for part in _KEY_PARTS]
        return "/".join([*folders, mask_name(stem) + dot + suffix])

    def merged(self, record: Json) -> Json:
        merged = {**self.metadata, **record}
        merged.setdefault("runners", self.runners)
        merged.setdefault("dependencies", self.dependencies)
        if self.benchmark_name and isinstance(benchmark := merged.get("benchmark", {}), dict):
            merged["benchmark"] = {**benchmark, "name": self.benchmark_name}
        return merged


def records_in(data: bytes) -> tuple[list[Json], list[str]]:
    """Gives the records that have a metric, and a message for each kind of thing dropped."""
    text, losses = decode(data), []
    try:
        documents = parse_json(text)
    except BrokenJsonError as error:
        documents, bad_lines = [], 0
        for line in text.split("\n"):
            try:
                documents += [one for one in parse_json(line) if isinstance(one, dict | list)]
            except BrokenJsonError:
                bad_lines += 1
        losses.append(f"{error}; unreadable lines dropped: {bad_lines}")
    found = records_of(documents)
    records = [record for record in found if isinstance(record, dict) and "metric" in record]
    if len(records) < len(found):
        losses.append(f"records without a metric dropped: {len(found) - len(records)}")
    if not documents and not losses:
        losses.append("the file is empty")
    return records, losses


class Destination:
    """A file:// or s3:// URL."""

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        try:
            self._parts = parts = urlsplit(url)
        except ValueError as error:
            raise UserError(f"--to: {error}") from None
        is_folder = parts.scheme == "file" and parts.netloc in ("", "localhost") and parts.path
        is_bucket = parts.scheme == "s3" and re.fullmatch(r"[\w.-]+", parts.netloc, re.ASCII)
        if not (is_folder or is_bucket) or parts.query or parts.fragment:
            raise UserError("--to must be like s3://BUCKET[/PREFIX] or file:///ABSOLUTE/FOLDER")

    def open(self, environment: Mapping[str, str], *, instance_role: bool) -> LocalStore | S3Store:
        """Gives the store. obstore reads AWS_* itself, so `environment` is only checked."""
        if self._parts.scheme == "file":
            try:
                folder = Path(unquote(self._parts.path))
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise UserError(f"{self.url}: {error.strerror}") from None
            return LocalStore(folder)
        is_given = any(all(environment.get(name) for name in names) for names in _CREDENTIALS)
        if not is_given and not instance_role:
            raise UserError(
                f"no credentials for {self.url}: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                "or pass --instance-role on a machine that has one"
            )
        endpoints = {name: environment[name] for name in _ENDPOINTS if name in environment}
        for name, endpoint in endpoints.items():
            if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
                raise UserError(f"{name} must be like https://HOST[:PORT], or unset")
        try:
            return S3Store(
                self._parts.netloc,
                prefix=self._parts.path.strip("/") or None,
                client_options={"allow_http": any(u[:5] == "http:" for u in endpoints.values())},
                retry_config={"max_retries": _RETRIES},
            )
        except (BaseError, ValueError) as error:
            raise UserError(f"{self.url}: {_reason(error)}") from None


def put(store: LocalStore | S3Store, key: str, records: list[Json]) -> None:
    try:
        lines = "\n".join(map(json.dumps, masked_data(records)))
    except RecursionError:
        raise UserError(f"could not store {key}: the JSON is nested too deeply") from None
    body = gzip.compress(lines.encode(), mtime=0)
    headers = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
    try:
        store.put(key, body, attributes=headers if isinstance(store, S3Store) else None)
    except (BaseError, OSError, ValueError) as error:
        raise UserError(f"could not store {key}: {_reason(error)}") from None


def _reason(error: Exception) -> str:
    # obstore follows its message with a dump of Rust values.
    message = str(error).partition("\n\nDebug source:")[0]
    if answer := re.search(r"<Code>(\w+)</Code>\s*<Message>([^<]*)", message):
        return f"{answer[1]}: {answer[2]}"
    return " ".join(message.split())
