"""Short names for data that is stored or compared. Made from JSON, so they outlast the code."""

import hashlib
import json


def digest(data: object, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:length]
