"""Made-up secrets, and results that hold one in every kind of text."""

import json
import random
import string
from xml.sax.saxutils import escape, quoteattr

from tests.support.reports import case, suite

_TOKENS = ("ghp_{}", "github_pat_{}", "glpat-{}", "xoxb-{}", "ya29.{}", "hf_{}")
_PASSWORDS = ("postgres://ci:{}@db/shop", "PASSWORD={}", "https://blob.example/a?sig={}")
# Where texts are cut short.
_WIDTHS = (40, 60, 100, 120, 200, 300, 400, 500, 1000, 8000)
_TELLING = 6


class Planter:
    """Gives each place a secret of its own, and the same one each time that it is asked."""

    def __init__(self, seed):
        self._seed, self._places = seed, {}

    def token(self, place):
        """One that a file or an artifact can be named with."""
        return self._secret(place, _TOKENS, 36)

    def secret(self, place):
        is_token = self._random(f"kind of {place}").random() < 0.5
        return self.token(place) if is_token else self._secret(place, _PASSWORDS, 14)

    def prose(self, place):
        """A secret at the start, and another across each of the widths."""
        text = self.secret(place)
        for width in _WIDTHS:
            start = width - self._random(f"{place} {width}").randrange(14, 24)
            if start > len(text) + 2:
                text = f"{text} {'x' * (start - len(text) - 2)} {self.secret(f'{place} {width}')}"
        return f"{text} end"

    def leaks(self, outputs):
        """Each output that holds a piece of a secret, with the place that the secret came from."""
        return sorted(
            {
                (name, place)
                for name, text in outputs.items()
                for lowered in [text.lower()]
                for start in range(len(text))
                if (place := self._places.get(lowered[start : start + _TELLING]))
            }
        )

    def _random(self, place):
        return random.Random(f"{self._seed} {place}")

    def _secret(self, place, shapes, length):
        chance = self._random(place)
        # Letters that no digest has, between digits, spell nothing else that an output holds.
        pairs = (
            chance.choice(string.ascii_letters[6:26] + string.ascii_letters[32:])
            + chance.choice(string.digits)
            for _ in range(length // 2)
        )
        core = "".join(pairs)
        pieces = (core[start : start + _TELLING] for start in range(length - _TELLING + 1))
        self._places |= dict.fromkeys(map(str.lower, pieces), place)
        return chance.choice(shapes).format(core)


def artifacts(plant, broken):
    """Two platforms' results. Where `broken`, one fails, skips, slows down and cannot be read."""
    other = plant.token("platform")
    return {
        f"results-{platform}--{plant.token('group')}": _files(plant, broken and platform == other)
        for platform in ("cuda", other)
    }


def twins(plant):
    """Names that differ only in a secret."""
    return [f"test_twin[{plant._secret(f'twin {n}', _PASSWORDS[:1], 14)}]" for n in range(2)]


def _files(plant, broken):
    def test(name, tag):
        message, text = quoteattr(plant.prose(f"{tag} message")), escape(plant.prose(f"{tag} text"))
        kind, output = quoteattr(plant.secret("type")), escape(plant.prose("output"))
        said = f"<{tag} type={kind} message={message}>{text}\n{'y ' * 9000}{text}</{tag}>"
        return case(
            name,
            f"{said}<system-out>{output}</system-out>" if broken else "pass",
            classname=f"tests.{plant.token('class')}",
            file=f"tests/{plant.token('path')}.py",
        )

    tests = [
        *(test(name, "failure") for name in twins(plant)),
        *(test(f"test_{t}[{plant.secret(t)}]", t) for t in ("error", "skipped", "rerun")),
        *(case(f"test_plain_{n}") for n in range(30)),
        case(f"test_new[{plant.secret(f'name {broken}')}]"),
    ]
    files = {
        f"{plant.token('report')}.xml": suite(*tests).replace('name="shop"', 'name="pytest"'),
        "bench.json": json.dumps(_benchmarks(plant, broken)),
        "requirements.txt": f"numpy==1.{int(broken)}\n{plant.token('package')}==1.{int(broken)}\n"
        f"shop @ git+https://ci:{plant.token(f'version {broken}')}@git.example/shop\n",
    }
    if broken:
        files[f"{plant.token('cut-off file')}.xml"] = suite(case("lost"))[:-30]
        files["bad.json"] = json.dumps([{"name": "a", "unit": "s", "value": plant.prose("value")}])
    return files


def _benchmarks(plant, broken):
    def record(name, status="ok"):
        return {
            "benchmark": {
                "name": "paritybot",
                "extra_info": {
                    "producer": "paritybot",
                    "device": plant.secret("hardware"),
                    "shape": plant.secret("case"),
                    "command": f"run {plant.prose('command')}",
                },
            },
            "model": {"name": name, "backend": plant.secret("variant")},
            "metric": {
                "name": plant.secret("metric"),
                "unit": f"{'u' * 20} {plant.token('unit')}",
                "benchmark_values": [9 if broken else 1] if status == "ok" else [],
                "extra_info": {
                    "status": status,
                    "better": "lower",
                    "detail": "" if status == "ok" else plant.prose("detail"),
                },
            },
        }

    return [*map(record, twins(plant)), record(plant.secret("bench"), "failed" if broken else "ok")]


def log(plant):
    lines = [f"##[group]Run {plant.secret('script')}", "##[endgroup]"]
    lines += [f"error: {plant.prose('log')}", "##[error]Process completed with exit code 1."]
    return "\n".join(lines)
