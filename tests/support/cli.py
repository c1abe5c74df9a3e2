"""Running the command line in this process."""

import json
from dataclasses import dataclass

from click.testing import CliRunner

from handlers.cli.main import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        document = json.loads(self.out)
        assert document["version"] == 1
        return document


def run(*arguments, env=None):
    done = CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)
    return Outcome(done.exit_code, done.stdout, done.stderr)


def data(*arguments, env=None):
    return run(*arguments, "--format", "json", env=env).json
