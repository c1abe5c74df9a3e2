"""Between the bot and the GitHub stand-in: a record of the calls, and fault switches."""

import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO

from werkzeug import Request, Response


@dataclass
class Call:
    request: Request
    response: Response

    @property
    def line(self):
        return f"{self.request.method} {self.request.path}"


@dataclass
class Fault:
    # Searched for in "METHOD /path".
    pattern: str
    status: int | None = 502
    times: float = 1
    headers: dict = field(default_factory=dict)
    message: str = "Something went wrong"
    # GitHub does what was asked, and only its answer is lost.
    carried_out: bool = False
    # Called while the bot waits for the answer. With no `status`, the real one follows.
    meanwhile: Callable[[], object] | None = None


class Wire:
    def __init__(self):
        self.calls = []
        self.faults = []
        # Seconds before each answer.
        self.latency = 0
        self._lock = threading.Lock()

    def fail(self, pattern, status=502, **details):
        self.faults.append(Fault(pattern, status, **details))
        return self.faults[-1]

    def meanwhile(self, pattern, action, **details):
        return self.fail(pattern, None, meanwhile=action, **details)

    def lines(self, repo, since=0):
        """The calls about one repository."""
        return [c.line for c in self.calls[since:] if f"/{repo.full_name}/" in f"{c.line}/"]

    def wrap(self, app):
        @Request.application
        def wrapped(request):
            body = request.get_data()
            fault = self._fault_for(f"{request.method} {request.path}")
            if self.latency:
                time.sleep(self.latency)

            def carry_out():
                environ = {**request.environ, "wsgi.input": BytesIO(body)}
                return Response.from_app(app, environ, buffered=True)

            response = carry_out() if not fault or fault.carried_out else None
            if fault and fault.meanwhile:
                fault.meanwhile()
            if fault and fault.status:
                text = f'{{"message": "{fault.message}"}}'
                return Response(text, fault.status, fault.headers, mimetype="application/json")
            response = response or carry_out()
            self.calls.append(Call(request, response))
            return response

        return wrapped

    def _fault_for(self, line):
        with self._lock:
            fault = next((f for f in self.faults if f.times and re.search(f.pattern, line)), None)
            if fault:
                fault.times -= 1
            return fault
