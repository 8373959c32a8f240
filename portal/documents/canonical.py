"""The one JSON spelling that digests and the audit chain are computed over."""

import hashlib
import json
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]

_encoder = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)


def canonical_json(value: object) -> str:
    """Sorted keys, no spaces, ASCII only. Stored hashes depend on this never changing."""
    return _encoder.encode(value)


def digest_of(value: object) -> str:
    return hashlib.sha256(canonical_json(value).encode()).hexdigest()
