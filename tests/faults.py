"""Between the bot and the GitHub stand-in: a record of the calls, and fault switches."""

import re
from dataclasses import dataclass, field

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
    status: int = 502
    times: float = 1
    headers: dict = field(default_factory=dict)
    message: str = "Something went wrong"
    # GitHub does what was asked, and only its answer is lost.
    carried_out: bool = False


class Wire:
    def __init__(self):
        self.calls = []
        self.faults = []

    def fail(self, pattern, status=502, **details):
        self.faults.append(Fault(pattern, status, **details))
        return self.faults[-1]

    def lines(self, repo, since=0):
        """The calls about one repository."""
        return [c.line for c in self.calls[since:] if f"/{repo.full_name}/" in f"{c.line}/"]

    def wrap(self, app):
        @Request.application
        def wrapped(request):
            body = request.get_data()
            line = f"{request.method} {request.path}"
            fault = next((f for f in self.faults if f.times and re.search(f.pattern, line)), None)
            if fault:
                fault.times -= 1
            if not fault or fault.carried_out:
                environ = Request.from_values(data=body).environ
                response = Response.from_app(
                    app, {**request.environ, "wsgi.input": environ["wsgi.input"]}, buffered=True
                )
            if fault:
                text = f'{{"message": "{fault.message}"}}'
                return Response(text, fault.status, fault.headers, mimetype="application/json")
            self.calls.append(Call(request, response))
            return response

        return wrapped
