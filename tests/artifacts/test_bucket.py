"""Buckets that are slow, stalled, public, elsewhere, or not quite S3."""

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
from handlers import settings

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


@pytest.fixture
def imitation(monkeypatch):
    """Gives a bucket's URL by its name, and the requests. This store has no bulk delete."""
    requests = []

    @Request.application
    def answer(request):
        requests.append(request)
        if request.path.startswith("/elsewhere"):
            return Response("<Error><Code>PermanentRedirect</Code></Error>", 301)
        return Response(status=501 if "delete" in request.args else 200, headers={"ETag": "1"})

    server = make_server("127.0.0.1", 0, answer, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name in ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    # That of the result store, which a URL's own must overrule.
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.port}/results")
    access = f"endpoint=http://127.0.0.1:{server.port}&access_key_id=a&secret_access_key=b"
    yield (lambda name: f"s3://{name}?{access}"), requests
    server.shutdown()


@pytest.mark.parametrize("region", ["", " us-east-1\n"])
def test_a_store_with_no_bulk_delete_and_an_untidy_region_will_do(imitation, monkeypatch, region):
    url, requests = imitation
    monkeypatch.setenv("AWS_REGION", region)
    settings.environment()
    blobs.Blobs(url("bucket")).probe()
    assert [(r.method, r.path[:8]) for r in requests] == [
        ("PUT", "/bucket/"),
        ("DELETE", "/bucket/"),
    ]
    assert "/us-east-1/s3/" in requests[0].headers["Authorization"]


def test_a_bucket_in_another_region_says_so(imitation):
    with pytest.raises(BucketError, match="it is in another region"):
        Bucket(imitation[0]("elsewhere")).artifacts("a/b", 1)
