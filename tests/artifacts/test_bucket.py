"""Buckets that are slow, stalled or public."""

import io
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
from werkzeug import Request, Response
from werkzeug.serving import make_server

from bot.artifacts.bucket import Bucket, BucketError
from bot.model.ci import Artifact
from bot.store import blobs

ARTIFACT = Artifact("a/b/1/1/artifact/junit.zip", "junit.zip", 8, datetime.now(UTC))


@pytest.fixture
def trickling(monkeypatch):
    """Makes a bucket whose 8 bytes come one by one, and a list of the requests to it."""
    monkeypatch.setitem(blobs._CLIENT, "read_timeout", timedelta(seconds=0.6))
    monkeypatch.setitem(blobs._RETRIES, "max_retries", 0)
    requests, pauses = [], []

    @Request.application
    def answer(request):
        requests.append(request)
        headers = {"Content-Length": 8, "Last-Modified": "Fri, 25 Dec 2026 10:00:00 GMT"}
        return Response((time.sleep(pause) or b"x" for pause in pauses), headers=headers)

    server = make_server("127.0.0.1", 0, answer, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def bucket(given, options=""):
        pauses[:] = given
        access = f"endpoint=http://127.0.0.1:{server.port}&access_key_id=a&secret_access_key=b"
        return Bucket(f"s3://bucket?region=us-east-1&{access}{options}"), requests

    yield bucket
    server.shutdown()


def test_a_slow_download_from_a_public_bucket_finishes_unsigned(trickling):
    (bucket, requests), target = trickling([0.1] * 8, "&skip_signature=true"), io.BytesIO()
    bucket.download(ARTIFACT, target, 100)
    assert target.getvalue() == b"x" * 8
    assert ["Authorization" in request.headers for request in requests] == [False]


def test_a_stalled_download_says_so(trickling):
    bucket, _ = trickling([0, 2])
    with pytest.raises(BucketError, match="it timed out"):
        bucket.download(ARTIFACT, io.BytesIO(), 100)
