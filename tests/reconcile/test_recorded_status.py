"""What the portal reports for each step that was recorded from the real ESO."""

import json
from datetime import timedelta

import pytest

from portal.mappings.models import Delivery
from syncapp.engine.external_secrets.caveats import with_secret
from syncapp.engine.external_secrets.diagnosis import diagnose
from syncapp.engine.external_secrets.outcomes import Outcome
from syncapp.kube.events import by_object, read_event
from syncapp.kube.failure_texts import classify_message
from syncapp.kube.observed import metadata_hashes, parse_time, read_object
from syncapp.kube.stores import read_store
from tests.support.documents import shared_file

# One word for each step: a state, or the cause that explains it; - where there is no object.
EXPECTED = {
    1: "- applied synced synced",
    2: "key-missing key-missing synced key-missing key-missing",
    3: "property-missing property-missing",
    4: "access-denied access-denied",
    5: "store-missing store-missing synced synced store-missing",
    6: "- store-not-ready synced synced access-denied",
    7: "synced applied synced synced synced",
    8: "synced applied key-missing applied synced",
    9: "key-missing property-missing property-missing applied access-denied key-missing "
    "key-missing applied template-error applied synced",
    10: "synced synced synced synced synced synced",
    11: "synced synced synced key-missing",
    12: "template-error template-error template-error template-error synced template-error",
    13: "synced target-owned synced synced synced synced synced",
    14: "- synced - key-missing",
    15: "synced synced synced synced synced template-error synced key-missing",
    16: "synced applied -",
    17: "synced applied -",
    18: "synced applied - synced applied - -",
    19: "- applied applied synced",
    20: "synced synced synced synced",
    21: "- synced synced synced synced synced - access-denied",
    22: "synced edit-ignored synced edit-ignored synced synced",
    23: "- synced - store-denies-namespace",
    24: "- synced key-missing property-missing",
    25: "key-missing key-missing unknown",
    26: "synced key-missing key-missing synced",
    27: "- secret-unverified secret-unverified synced target-immutable target-immutable "
    "synced target-immutable synced",
    29: "synced key-missing key-missing - -",
    30: "secret-invalid secret-invalid value-undecodable value-undecodable value-undecodable "
    "reference-invalid reference-invalid synced secret-key-invalid synced synced "
    "secret-key-invalid secret-key-invalid secret-key-invalid",
}


def steps_of(number):
    [file] = shared_file("eso/recordings").glob(f"{number:02}-*.json")
    return json.loads(file.read_text())["steps"]


def replay(steps):
    """Yield a word for each step. Recordings have seconds since their start, not times."""
    deliveries, started, previous = {}, None, 0
    for step in steps:
        raw = step["external_secret"]
        if raw:
            seen = read_object(raw)
            if started is None:
                started = parse_time(raw["metadata"]["creationTimestamp"]) - timedelta(
                    seconds=step["elapsed_s"]
                )
            now = started + timedelta(seconds=step["elapsed_s"] + 1)
            delivery, generation = deliveries.get(seen.uid, (Delivery(), 0))
            if seen.generation != generation:
                # The write came right after the step before, unless this is its own answer.
                is_answer = "response to the" in step["action"]
                at = started + timedelta(
                    seconds=(step["elapsed_s"] if is_answer else previous) + 0.9
                )
                delivery.written_at = at.replace(microsecond=0)
                delivery.written_version, delivery.spec = seen.resource_version, raw["spec"]
                delivery.uid, delivery.secret_name = seen.uid, seen.secret_name
            deliveries[seen.uid] = delivery, seen.generation
            seen.applied_at = delivery.written_at
            clues = by_object(map(read_event, step["events"])).get(seen.uid, [])
            verdict = with_secret(diagnose(delivery, seen, clues, now), delivery, seen, clues, now)
            if verdict.state == "synced":
                Outcome(delivery, now, state_moved=True).saw_wanted_data()
        yield (verdict.cause or verdict.state) if raw else "-"
        previous = step["elapsed_s"]


@pytest.mark.parametrize("number", EXPECTED)
def test_each_recorded_step(number):
    assert list(replay(steps_of(number))) == EXPECTED[number].split()


def test_a_refresh_is_recognised_by_esos_own_hash():
    objects = [read_object(step["external_secret"]) for step in steps_of(10)]

    assert [seen.status.saw_refresh for seen in objects] == [False, False, False, True, True, True]


def test_recorded_stores():
    def health(step):
        store = step["store"]
        raw = {
            "kind": store["kind"],
            "metadata": {"name": store["name"]},
            "status": store["status"],
        }
        return read_store(raw)[1]["health"]

    assert [health(steps_of(number)[0]) for number in (1, 6)] == ["ready", "not-ready"]


def test_the_hash_of_no_metadata_is_as_documented_for_old_and_new_releases():
    assert [digest[:12] for digest in metadata_hashes({}, {})] == ["f47fe3c0b255", "2f2c636d0613"]


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("api error ThrottlingException: Rate exceeded", "throttled"),
        ("URL: GET https://vault/v1/kv/data/a\nCode: 429. Errors:", "throttled"),
        ("api error AccessDeniedException: User is not authorized", "access-denied"),
        ("rpc error: code = PermissionDenied desc = no", "access-denied"),
        ("ResourceNotFoundException: cannot find it", "key-missing"),
        ('Get "https://vault/v1/kv": dial tcp: connection refused', "backend-unreachable"),
        ('cannot find secret data for key: "Throttling"', "property-missing"),
        ("URL: GET https://vault/v1/kv/data/Forbidden\nsomething new", "unknown"),
    ],
)
def test_errors_are_told_apart_whatever_the_key_is_called(error, cause):
    message = f"error processing spec.data[2] (key: a/Throttling/Forbidden), err: {error}"

    assert classify_message(message) == (cause, "spec.data[2]")
