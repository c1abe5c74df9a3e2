"""What `paritybot bench` would have recorded of some timings."""

import json
import uuid


def recorded(threshold=None, unit="us", better="lower", **benchmarks):
    """Each benchmark is its base's and its head's values. The first pair is also the warm-up."""
    measured = [
        {"name": name, "metric": "time", "unit": unit, "better": better}
        | {"base": [base[0], *base], "head": [head[0], *head]}
        for name, (base, head) in benchmarks.items()
    ]
    fine = [""] * len(measured[0]["base"])
    document = {"paritybot_pairs": 1, "sitting": uuid.uuid4().hex, "threshold": threshold}
    document |= {"errors": {"base": fine, "head": fine}, "measured": measured}
    return {"paritybot-pairs-1.json": json.dumps(document)}


def steady(factor, pairs=12):
    """Both sides on a machine that drifts, by far more than the head differs."""
    base = [100.0 + 7 * pair for pair in range(pairs)]
    return base, [value * factor * (1 + (n % 3 - 1) / 500) for n, value in enumerate(base)]
