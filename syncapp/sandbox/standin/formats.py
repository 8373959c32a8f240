"""Times, durations, hashes and conditions, spelled as ESO spells them."""

import hashlib
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime

from portal.documents.canonical import Json

_UNIT_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(rf"(\d*\.?\d+)({'|'.join(_UNIT_SECONDS)})")


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_since(stamp: str) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(stamp)).total_seconds()


def duration_seconds(duration: str) -> float:
    """A Go duration, such as `1h30m`."""
    return sum(float(n) * _UNIT_SECONDS[unit] for n, unit in _DURATION_PART.findall(duration))


def compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False)


def digest(text: str) -> str:
    return hashlib.sha3_224(text.encode()).hexdigest()


def synced_resource_version(metadata: Json) -> str:
    annotations = _go_map(metadata.get("annotations", {}))
    labels = _go_map(metadata.get("labels", {}))
    return f"{metadata['generation']}-" + digest(f"{{annotations:{annotations} labels:{labels}}}")


def data_hash(data: Mapping[str, bytes]) -> str:
    return digest(_go_map({key: f"[{' '.join(map(str, value))}]" for key, value in data.items()}))


def ready_condition(obj: Json) -> Json:
    """An object's Ready condition, or an empty one."""
    conditions = obj.get("status", {}).get("conditions", [])
    return next((condition for condition in conditions if condition["type"] == "Ready"), {})


def next_conditions(obj: Json, *, ready: bool, reason: str, message: str) -> list[Json]:
    """The transition time moves only when True and False flip."""
    previous = ready_condition(obj)
    status = str(ready)
    since = previous.get("lastTransitionTime") if previous.get("status") == status else None
    condition = {"type": "Ready", "status": status, "reason": reason, "message": message}
    return [condition | {"lastTransitionTime": since or timestamp()}]


def _go_map(entries: Mapping[str, str]) -> str:
    return "map[" + " ".join(f"{key}:{entries[key]}" for key in sorted(entries)) + "]"
