"""Random edits and incidents, after each of which the portal's word is held against real Secrets.

Every value in Vault is a marker that names its key, field and version.
"""

import os
import random
import time
from contextlib import suppress
from typing import NamedTuple

import pytest

from portal.catalogue.refreshing import REFRESH_JOB, refresh_key
from portal.catalogue.revoking import restore_key, revoke_key
from portal.catalogue.uses import key_named
from portal.documents.fields import Ref
from portal.fleet.namespaces import NAMESPACES_JOB, request_namespaces
from portal.inventory.releasing import release
from portal.mappings import operations
from portal.mappings.models import Delivery
from portal.refusals import Refusal
from tests.support.jobs import run_due_jobs

SEEDS = range(int(os.environ.get("INCIDENT_SEEDS", "4")))
STEPS = 30
MAPPINGS = ("db", "cache")
SECRETS = (*MAPPINGS, "shared", "other")
FIELDS = ("user", "password")
GONE = ("removed", "attested")


class Marker(NamedTuple):
    key: str
    field: str
    version: str


class Incidents:
    def __init__(self, site, seed):
        self.site, self.random, self.log = site, random.Random(seed), []
        self.admin, self.editor = map(site.portal.actor, ("admin", "payments-editor"))
        self.versions = {f"{site.key}/{name}": 0 for name in ("a", "b", "c")}
        self.specs, self.is_paused = {}, False
        self.deleted_by_hand = set()
        to = {
            "environment": "dev",
            "namespace": f"{site.namespace}*",
            "namespaceLabels": {"a": "b"},
        }
        self.destination, self.is_labelled = {"destinations": [to]} if seed % 4 > 1 else {}, False
        if self.destination:
            self.toggle_label("")
        for key in self.versions:
            self.write_version(key)

    def write_version(self, key):
        self.versions[key] += 1
        self.site.vault.put(key, {f: f"{key}|{f}|{self.versions[key]}" for f in FIELDS})

    def chance(self, share):
        return self.random.random() < share

    def a_key(self):
        return self.random.choice(sorted(self.versions))

    def references(self, *, absent=False):
        keys = [self.a_key() for _ in range(self.random.choice([1, 1, 2]))]
        keys[0] += "-absent" * absent
        return [
            {
                "secretKey": f"entry-{index}",
                "remoteRef": {"key": key, "property": self.random.choice(FIELDS)}
                | ({"version": "1"} if self.chance(0.2) else {}),
            }
            for index, key in enumerate(keys)
        ]

    def commit(self, name, **changes):
        spec = self.specs.get(name, {"data": self.references()} | self.destination) | changes
        self.log.append(f"  {name}: {changes}".replace(self.site.key, ""))
        self.site.commit(name, secret="remove", **spec)
        self.specs[name] = spec

    def retarget(self, name, target, **changes):
        self.commit(name, target=self.specs.get(name, {}).get("target", {}) | target, **changes)

    def edit(self, name):
        self.commit(name, data=self.references())

    def failing_edit(self, name):
        self.commit(name, data=self.references(absent=True))

    def change_policy(self, name):
        policy = self.random.choice(["Owner", "Owner", "Orphan", "CreateOrMerge", "Merge"])
        data = {"data": self.references(absent=self.chance(0.5))} if self.chance(0.5) else {}
        self.retarget(name, {"creationPolicy": policy}, **data)

    def change_refresh_policy(self, name):
        policy = self.random.choice(["Periodic", "OnChange", "CreatedOnce"])
        self.commit(name, refreshPolicy=policy, data=self.references())

    def toggle_immutable(self, name):
        immutable = not self.specs.get(name, {}).get("target", {}).get("immutable")
        data = {"data": self.references()} if self.chance(0.7) else {}
        self.retarget(name, {"immutable": immutable}, **data)

    def rename(self, name):
        target = {"name": self.random.choice([name, "shared", "other"])}
        self.retarget(name, target, data=self.references(absent=self.chance(0.3)))

    def remove(self, name):
        self.site.portal.commit_removal(name, secret=self.random.choice(["keep", "remove"]))
        self.specs.pop(name, None)

    def release(self, name):
        release(self.editor, "payments", [name])
        self.specs.pop(name, None)
        self.settle()
        self.check()
        if not self.is_paused and self.site.object(name):  # Its new owner makes room again.
            self.site.cluster.api.delete(self.site.path(name), propagation="Orphan")

    def rotate(self, _):
        self.write_version(key := self.a_key())
        refresh_key(self.admin, "vault", key)
        run_due_jobs(REFRESH_JOB)

    def toggle_pause(self, _):
        self.is_paused = not self.is_paused
        operations.set_paused(self.admin, Ref("Cluster", "dev-1"), paused=self.is_paused)

    def toggle_label(self, _):
        self.is_labelled, name = not self.is_labelled, self.site.namespace
        labels = {"a": "b" if self.is_labelled else None}
        self.site.cluster.api.patch(f"/api/v1/namespaces/{name}", {"metadata": {"labels": labels}})
        request_namespaces(self.site.status().pk, [name])
        run_due_jobs(NAMESPACES_JOB)

    def delete_secret(self, name):
        secret = self.specs.get(name, {}).get("target", {}).get("name", name)
        if self.site.secret(secret):
            self.site.cluster.api.delete(
                f"/api/v1/namespaces/{self.site.namespace}/secrets/{secret}"
            )
            self.deleted_by_hand.add(secret)
            time.sleep(0.5)  # No status tells when ESO has noticed.

    def revoke(self, _):
        held = sorted({marker.key for name in SECRETS for marker in self.markers(name).values()})
        key = self.random.choice(held) if held else self.a_key()
        plan = revoke_key(self.admin, "vault", key)
        self.log.append(f"  {key[-1]}")
        self.settle()
        if not self.is_paused:
            self.site.pass_until(lambda: not Delivery.objects.open().exclude(removal=None))
        told = " ".join(
            w["message"] for w in plan.warnings if w["code"] in ("secret-stays", "removal-waits")
        )
        for name in SECRETS:
            if any(marker.key == key for marker in self.markers(name).values()):
                assert f"{self.site.namespace}/{name} on dev-1" in told, "The plan left it out"
        self.check()
        restore_key(self.admin, "vault", key)

    def step(self):
        weights = {
            **dict.fromkeys([self.edit, self.failing_edit, self.rotate, self.revoke], 3),
            **dict.fromkeys([self.change_policy, self.toggle_immutable, self.rename], 2),
            **dict.fromkeys([self.change_refresh_policy, self.release, self.delete_secret], 1),
            self.remove: 2,
            self.toggle_pause: 6 if self.is_paused else 1.5,
        } | ({self.toggle_label: 2 if self.is_labelled else 8} if self.destination else {})
        [action] = self.random.choices(list(weights), list(weights.values()))
        name = self.random.choice(MAPPINGS)
        self.log.append(f"{action.__name__} {name}")
        with suppress(Refusal):
            action(name)
        self.site.run_pass()
        self.check()  # While ESO may still be at work.
        self.settle()
        self.check()

    def settle(self):
        """Give ESO time to answer. What the portal says must be true whether or not it has."""
        for _ in range(12):
            self.site.end_rests()
            self.site.run_pass()
            waiting = Delivery.objects.open().filter(cause="")
            if not any(d.state != "synced" or d.refresh_outstanding for d in waiting):
                return
            time.sleep(0.05)

    def markers(self, secret):
        values = self.site.values(secret) or {}
        return {name: Marker(*value.split("|")) for name, value in values.items()}

    def check(self):
        held = {name: self.markers(name) for name in SECRETS}
        for key in self.versions:
            self.check_key(key_named(self.admin, "vault", key), held)
        for delivery in Delivery.objects.wanted().filter(state="synced", cause=""):
            self.check_synced(delivery, held[delivery.secret_name])

    def check_key(self, key, held):
        for secret, markers in held.items():
            found = [marker for marker in markers.values() if marker.key == key.name]
            said = {use.progress for use in key.uses if use.exposure.secret_name == secret}
            rows = [e for e in key.exposures if e.secret_name == secret]
            for marker in found:
                assert said, f"{secret} holds {marker}, and is not listed"
                assert said.isdisjoint(GONE), f"{secret} holds {marker}, and is {said}"
                assert any(marker.field in e.fields and not e.gone_at for e in rows), marker
                if said == {"refreshed"}:
                    assert marker.version == str(self.versions[key.name]), "Not refreshed"

    def check_synced(self, delivery, markers):
        if delivery.detail and delivery.secret_name in self.deleted_by_hand and not markers:
            assert "a deleted or edited Secret is" in delivery.detail
            return
        wanted = {entry["secretKey"]: entry["remoteRef"] for entry in delivery.spec["data"]}
        if delivery.spec["target"].get("creationPolicy", "Owner") in ("Owner", "Orphan"):
            assert markers.keys() == wanted.keys(), f"{delivery} is synced, and holds {markers}"
        for name, reference in wanted.items():
            key, field, version = markers.get(name, ("", "", ""))
            is_right = (f"secret/data/{key}", field) == (reference["key"], reference["property"])
            assert is_right, f"{delivery} is synced, and holds {markers}"
            assert reference.get("version", version) == version


@pytest.mark.parametrize("seed", SEEDS)
def test_the_portal_never_says_what_a_secret_belies(site, seed):
    site.looks_narrowly = bool(seed % 2)
    incidents = Incidents(site, seed)
    try:
        for name in MAPPINGS:
            incidents.edit(name)
        incidents.settle()
        for _ in range(STEPS):
            incidents.step()
    finally:
        print("\n".join(incidents.log))
