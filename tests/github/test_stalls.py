"""A download that stops, or only trickles, is dropped and tried again."""

import io
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bot.github import limits
from bot.github.transport import Transport

BLOB = bytes(range(256)) * 1024


@contextmanager
def server_that_first(misbehaves):
    asked, over = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_blob = self.path == "/blob"
            self.send_response(200 if is_blob else 302)
            self.send_header("Location", f"{url}/blob")
            self.send_header("Content-Length", str(len(BLOB) * is_blob))
            self.end_headers()
            if is_blob:
                asked.append(self.path)
                with suppress(OSError):
                    misbehaves(self.wfile, over) if len(asked) == 1 else self.wfile.write(BLOB)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield url, asked
        finally:
            over.set()
            server.shutdown()


def stops(stream, over):
    stream.write(BLOB[:100_000])
    over.wait()


def trickles(stream, over):
    while not over.wait(0.02):
        stream.write(b"x")


def breaks_off(stream, over):
    stream.write(BLOB[:100_000])


def is_slow(stream, over):
    for start in range(0, len(BLOB), 64 * 1024):
        time.sleep(0.3)
        stream.write(BLOB[start : start + 64 * 1024])


@pytest.mark.parametrize(
    ("how", "tries"), [(stops, 2), (trickles, 2), (breaks_off, 2), (is_slow, 1)]
)
def test_the_whole_file_arrives(monkeypatch, how, tries):
    monkeypatch.setattr(limits, "STALL_SECONDS", 1)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with server_that_first(how) as (url, asked):
        target = io.BytesIO()
        Transport(url, lambda renew: "token dummy").download("/zip", target, len(BLOB))
    assert (target.getvalue() == BLOB, len(asked)) == (True, tries)
