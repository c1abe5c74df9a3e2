"""An S3 server on loopback. Use it with `from tests.support.s3 import s3`."""

import os
import uuid
from dataclasses import dataclass
from typing import Any

import pytest


@dataclass(frozen=True)
class S3:
    endpoint: str
    bucket: str
    # The AWS_* variables that lead to it. They are already set in this process.
    environment: dict[str, str]
    # A boto3 client, to look at what was stored.
    client: Any

    @property
    def url(self):
        return f"s3://{self.bucket}"

    def keys(self):
        listing = self.client.list_objects_v2(Bucket=self.bucket)
        return [entry["Key"] for entry in listing.get("Contents", [])]


@pytest.fixture
def s3(monkeypatch):
    """An empty bucket. No credentials or settings of the machine are left in reach."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    environment = {
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": endpoint,
        # Should a test lose its credentials, clients look here and not at a metadata address.
        "AWS_METADATA_ENDPOINT": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    try:
        client = boto3.Session().client("s3", endpoint_url=endpoint)
        # moto keeps its buckets for as long as the process lives.
        bucket = f"bucket-{uuid.uuid4().hex}"
        client.create_bucket(Bucket=bucket)
        yield S3(endpoint, bucket, environment, client)
    finally:
        server.stop()
