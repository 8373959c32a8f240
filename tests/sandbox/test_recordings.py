"""Replays what ESO 2.9.0 was recorded doing, and expects the same of the sandbox's operator."""

import json
import re
import time
from contextlib import suppress
from pathlib import Path

import pytest

from portal.processes import wait_until
from syncapp.sandbox.api import path_of, resource_path
from syncapp.sandbox.standin.errors import LIMIT_NOTE
from syncapp.sandbox.standin.target import DATA_HASH_ANNOTATION

RECORDINGS = Path(__file__).parents[2].parent / "shared" / "eso" / "recordings"
RECORDED_VAULT = "http://127.0.0.1:32200"
LEAKED_VALUE = "<SECRET VALUE WAS HERE>"
# 24 and 35 read AWS, and 34 rewrites keys, which the stand-in does not. 32 has a test of its own.
SCENARIOS = [*(number for number in range(1, 32) if number != 24), 33]
# These use find or rewrite, which the stand-in does not imitate, or only repeat a step.
SKIPPED_STEPS = {(29, 2), (29, 4), *((30, step) for step in (5, 6, 7, 8, 9, 11))}
# The stand-in words a wrong argument in its own way, and has no bcrypt.
SKIPPED_STEPS |= {(33, step) for step in (2, 10, 11, 12, 13, 14)}
# The rest of recording 18 shows a race between ESO and the garbage collector.
LAST_STEP = {18: 3}

pytestmark = pytest.mark.skipif(
    not RECORDINGS.is_dir(), reason="the ESO recordings are not in ../shared/eso/recordings"
)


class Replay:
    """Plays one recording in the namespace that it was made in."""

    def __init__(self, cluster, vault, number):
        self.cluster = cluster
        self.api = cluster.api
        self.vault = vault
        self.namespace = f"s{number:02}"
        self.uids = {}  # A recorded ExternalSecret's UID to ours.

    def prepare(self):
        self.cluster.create_namespace(self.namespace)
        for key in ("db", "force", "rot", "stale"):
            self.vault.put(f"team-a/{key}", {"username": "app", "password": "first"})
        self.vault.put("team-a/leak", {"password": LEAKED_VALUE})
        self.vault.put("team-b/db", {"password": "of team b"})
        self.team_token = self.vault.create_reader_token("team-a/*")
        self.set_token(self.team_token)

    def set_token(self, token, name="vault-token"):
        self.put_secret(name, {"token": token})

    def put_secret(self, name, values, **metadata):
        metadata |= {"name": name, "namespace": self.namespace}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values}
        self.api.apply(secret)

    def put_handmade_secret(self, name):
        values = {"legacy": "old", "password": "old"}
        self.put_secret(name, values, labels={"made-by": "hand"}, annotations={"note": "by-hand"})

    def apply(self, recorded):
        text = json.dumps(recorded).replace(RECORDED_VAULT, self.vault.url)
        # A shorter interval than those of recordings 11 and 28 keeps the test quick.
        obj = json.loads(re.sub('"refreshInterval": "(5|10)s"', '"refreshInterval": "1s"', text))
        return self.api.apply(obj)

    def delete_secret(self, name):
        self.api.delete(resource_path("v1", "Secret", self.namespace, name))

    def edit_secret(self, name):
        changes = {"stringData": {"password": "edited", "extra": "edited"}}
        self.api.patch(resource_path("v1", "Secret", self.namespace, name), changes)

    def delete(self, name, **options):
        self.api.delete(self.cluster.external_secret_path(self.namespace, name), **options)

    def delete_store(self):
        self.api.delete(self.store_path("SecretStore", "vault"))

    def rotate(self, key, password):
        self.vault.put(key, {"password": password})

    def force_sync_until_throttled(self):
        path = self.cluster.external_secret_path(self.namespace, "app")
        uid = self.api.get(path)["metadata"]["uid"]

        def force_sync():
            self.api.patch(path, {"metadata": {"annotations": {"nudge": str(time.time_ns())}}})
            return sum(event["count"] for event in self.events(uid)) >= 25

        wait_until(force_sync, "25 warnings")
        self.api.patch(path, {"metadata": {"annotations": {"nudge": None}}})

    def store_path(self, kind, name):
        namespace = self.namespace if kind == "SecretStore" else None
        return resource_path(self.cluster.eso_api_version, kind, namespace, name)

    def events(self, uid):
        return self.api.items(f"/api/v1/events?fieldSelector=involvedObject.uid={uid}")

    def event_shapes(self, events):
        def message(event):
            text = event["message"].replace(RECORDED_VAULT, self.vault.url)
            return text.removesuffix(f" ({LIMIT_NOTE})")

        return {(event["type"], event["reason"], message(event)) for event in events}

    def recorded(self, step):
        """What the step showed, without times, versions and counts."""
        shape = {}
        if (store := step["store"]) and store["exists"]:
            shape["store"] = status_shape(store["status"])
            shape["store events"] = self.event_shapes(store["events"])
        if external_secret := step["external_secret"]:
            shape["external secret"] = external_secret_shape(external_secret)
        if step["external_secret"] or step["events"]:
            shape["events"] = self.event_shapes(step["events"])
        for name, secret in recorded_secrets(step).items():
            shape[f"secret {name}"] = secret["exists"] and secret_shape(secret, secret["keys"])
        return shape

    def live(self, step):
        """The same view of the cluster."""
        shape = {}
        if (store := step["store"]) and store["exists"]:
            found = self.api.get(self.store_path(store["kind"], store["name"]))
            shape["store"] = status_shape(found.get("status"))
            shape["store events"] = self.event_shapes(self.events(found["metadata"]["uid"]))
        if recorded := step["external_secret"]:
            found = self.cluster.external_secret(self.namespace, recorded["metadata"]["name"])
            self.uids[recorded["metadata"]["uid"]] = found["metadata"]["uid"]
            shape["external secret"] = external_secret_shape(found)
            shape["events"] = self.event_shapes(self.events(found["metadata"]["uid"]))
        elif step["events"]:
            uid = self.uids[step["events"][0]["involvedObject"]["uid"]]
            shape["events"] = self.event_shapes(self.events(uid))
        for name in recorded_secrets(step):
            secret = self.cluster.secret(self.namespace, name)
            shape[f"secret {name}"] = secret is not None and secret_shape(
                secret["metadata"] | {"type": secret["type"]}, secret.get("data", {})
            )
        return shape

    def expect(self, step):
        if re.search(r"wait \d+ s|\d s (later|after)", step["action"], re.IGNORECASE):
            time.sleep(0.25)  # These steps show that nothing more happens, so give it the chance.
        expected = self.recorded(step)
        with suppress(TimeoutError):
            wait_until(lambda: self.live(step) == expected, step["action"], timeout=30)
            return
        assert self.live(step) == expected, step["action"]

    def expect_values(self, name, values):
        wait_until(lambda: self.cluster.secret_values(self.namespace, name) == values, name)


def recorded_secrets(step):
    secrets = [step["secret"], step.get("observed", {}).get("old_secret")]
    return {secret["name"]: secret for secret in secrets if secret}


def status_shape(status):
    shape = dict(status or {})
    if "refreshTime" in shape:
        shape["refreshTime"] = shape["refreshTime"] is not None
    shape["conditions"] = [
        condition | {"lastTransitionTime": bool(condition["lastTransitionTime"])}
        for condition in shape.get("conditions", [])
    ]
    return shape


def external_secret_shape(external_secret):
    metadata = external_secret["metadata"]
    return {
        "generation": metadata["generation"],
        "finalizers": metadata.get("finalizers"),
        "status": status_shape(external_secret.get("status")),
    }


def secret_shape(metadata, keys):
    annotations = dict(metadata.get("annotations") or {})
    return {
        "type": metadata["type"],
        "keys": sorted(keys),
        "labels": metadata.get("labels") or {},
        # The recordings do not hold the values that were hashed.
        "has data hash": bool(annotations.pop(DATA_HASH_ANNOTATION, None)),
        "annotations": annotations,
        "owners": [owner | {"uid": ""} for owner in metadata.get("ownerReferences") or []],
    }


EDITED = {1: "orphan-periodic", 6: "orphan-onchange", 11: "owner-periodic", 15: "owner-onchange"}
DELETED = {3: EDITED[1], 8: EDITED[6], 12: EDITED[11], 16: EDITED[15], 19: "orphan-short"}
# What was done in a step besides applying an object, by recording and step.
BEFORE = {
    (31, 0): lambda r: r.set_token(r.vault.create_reader_token("team-b/*"), "team-b-token"),
    (31, 8): lambda r: r.api.delete(r.store_path("SecretStore", "second")),
    (2, 2): lambda r: r.rotate("team-a/late", "first"),
    (5, 3): lambda r: r.delete_store(),
    (6, 0): lambda r: r.set_token("unknown"),
    (6, 2): lambda r: r.set_token(r.team_token),
    (6, 3): lambda r: r.set_token("unknown"),
    (10, 1): lambda r: r.rotate("team-a/force", "second"),
    (10, 4): lambda r: r.rotate("team-a/force", "third"),
    (11, 2): lambda r: r.rotate("team-a/rot", "second"),
    (11, 3): lambda r: r.vault.request("DELETE", "secret/data/team-a/rot"),
    (13, 3): lambda r: r.delete("first"),
    (14, 0): lambda r: r.put_handmade_secret("app"),
    (14, 2): lambda r: r.delete("app"),
    (14, 3): lambda r: r.put_handmade_secret("other"),
    (16, 1): lambda r: r.delete("app"),
    (17, 1): lambda r: r.delete("app"),
    (18, 1): lambda r: r.delete("app", propagation="Orphan"),
    (21, 0): lambda r: r.set_token(r.vault.create_reader_token("*"), "wide-token"),
    (21, 6): lambda r: r.set_token(r.team_token, "narrow-token"),
    (25, 1): lambda r: r.force_sync_until_throttled(),
    (26, 1): lambda r: r.vault.delete("team-a/stale"),
    (27, 0): lambda r: r.put_secret("handmade", dict.fromkeys(["legacy", "password"], "hand-made")),
    (27, 8): lambda r: r.delete_secret("frozen"),
    **{(28, step): lambda r, n=name: r.edit_secret(n) for step, name in EDITED.items()},
    **{(28, step): lambda r, n=name: r.delete_secret(n) for step, name in DELETED.items()},
    (29, 2): lambda r: r.delete("app", propagation="Foreground"),
}
AFTER = {(26, 2): lambda r: r.rotate("team-a/stale", "second")}
# The `password` that the target holds, where a step is about values.
PASSWORDS = {
    (1, 2): "first",
    (8, 2): "first",
    (10, 1): "first",
    (10, 3): "second",
    (10, 4): "second",
    (10, 5): "third",
    (11, 2): "second",
    (11, 3): "second",
    (14, 1): "first",
    **{(21, step): "first" for step in range(1, 5)},
    (21, 5): "of team b",
    (26, 2): "first",
    (26, 3): "second",
}
# These recordings create their own store, or go without.
WITHOUT_STORE = {1, 5, 6, 19, 21, 23}


def load(number):
    return json.loads(next(RECORDINGS.glob(f"{number:02}-*.json")).read_text())["steps"]


@pytest.mark.parametrize("number", SCENARIOS)
def test_the_operator_does_as_recorded(sandbox, live_cluster, number):
    replay = Replay(live_cluster, sandbox.vault, number)
    replay.prepare()
    if number not in WITHOUT_STORE:
        store = replay.apply(load(1)[0]["applied"] | store_metadata(replay.namespace))
        wait_until(lambda: replay.api.get(path_of(store)).get("status"), "the store's status")

    for index, step in enumerate(load(number)[: LAST_STEP.get(number, 99) + 1]):
        place = (number, index)
        observed = (step.get("observed") or {}) if number >= 27 else {}
        for key, fields in observed.get("put_in_vault", {}).items():
            sandbox.vault.put(key, fields)
        if place in BEFORE:
            BEFORE[place](replay)
        if place in SKIPPED_STEPS:
            continue
        if step["applied"]:
            replay.apply(step["applied"])
        if place in AFTER:
            time.sleep(0.25)  # A retry in flight must not see the restored value.
            AFTER[place](replay)
        if "is the response to" in step["action"]:
            continue  # A snapshot taken before ESO reacted; a later step has the outcome.
        if place == (5, 1):
            # The next retry may come at any moment, so only the store is certain.
            step |= {"external_secret": None, "events": [], "secret": None}
        replay.expect(step)
        if place in PASSWORDS:
            values = live_cluster.secret_values(replay.namespace, step["secret"]["name"])
            assert values["password"] == PASSWORDS[place], step["action"]
        if "values" in observed:
            replay.expect_values(step["secret"]["name"], observed["values"])


def test_generated_values_change_as_recorded(live_cluster, sandbox):
    replay, steps = Replay(live_cluster, sandbox.vault, 32), load(32)
    replay.prepare()
    replay.apply(steps[0]["applied"])
    names = [replay.apply(step["applied"])["metadata"]["name"] for step in steps[3:7]]
    paths = {name: live_cluster.external_secret_path(replay.namespace, name) for name in names}

    def values():
        return [live_cluster.secret_values(replay.namespace, name) for name in names]

    def annotate(name):
        replay.api.patch(paths[name], {"metadata": {"annotations": {"note": "1"}}})

    wait_until(lambda: all(values()), "the first values")
    for act, words in (
        (annotate, "add an annotation"),
        (replay.delete_secret, "delete the Secret"),
    ):
        time.sleep(1)  # ESO may replace a first value at once.
        before, recorded = values(), [step for step in steps if f": {words}" in step["action"]]
        expected = [s["secret"]["exists"] and s["observed"]["values_changed"] for s in recorded]
        for name in names:
            act(name)

        def changes(before=before):
            return [bool(now) and now != then for now, then in zip(values(), before, strict=True)]

        wait_until(lambda expected=expected: changes() == expected, words)
        time.sleep(0.25)
        assert changes() == expected


def store_metadata(namespace):
    return {"metadata": {"name": "vault", "namespace": namespace}}
