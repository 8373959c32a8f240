"""Edits, removals, joins, freezes and halts in any order, through the real write path."""

import random
from contextlib import suppress

import pytest

from portal import clock
from portal.changes.estates import stored_estate
from portal.mappings.models import Delivery, Mapping
from portal.refusals import Refusal
from portal.rollouts import steering
from portal.rollouts.models import Member, Rollout
from portal.rollouts.releasing import frozen_now
from tests.rollouts.support import CANARY, REST, freeze
from tests.support import documents
from tests.support.namespaces import has_namespaces

RULES = {
    "after": "dev",
    "waves": [{"clusterLabels": {"region": region}, "soak": "10m"} for region in ("eu", "us")],
}
PLACES = [
    {"environment": "dev", "namespace": "payments"},
    {"environment": "prod", "namespace": "payments"},
    {"environment": "prod", "namespace": "payments-*"},
]


class History:
    def __init__(self, fleet, rng):
        self.fleet, self.portal, self.rng = fleet, fleet.portal, rng
        self.clusters = [CANARY, REST]

    def edit(self):
        name, to = self.rng.choice(["db", "other"]), self.rng.sample(PLACES, self.rng.randint(1, 3))
        target = {"name": self.rng.choice([name, name, "shared"])}
        key = f"key-{self.rng.randrange(3)}"
        self.fleet.edit(key, name, "remove", destinations=to, target=target)

    def remove(self):
        self.portal.commit_removal(self.rng.choice(["db", "other"]))

    def add_cluster(self):
        self.clusters.append(name := f"new-{len(self.clusters)}")
        labels = {"region": self.rng.choice(["eu", "us", "ap"])}
        self.portal.apply("admin", documents.cluster(name, "prod", labels))

    def add_namespace(self):
        has_namespaces(self.rng.choice(self.clusters), [f"payments-{self.rng.randrange(3)}"])

    def move_store(self):
        store = {"existing": {"kind": "ClusterSecretStore", "name": f"s{self.rng.randrange(9)}"}}
        self.portal.apply("admin", documents.backend(store=store))

    def set_freeze(self):
        self.fleet.set_rules(RULES, freezes=self.rng.choice([[], [freeze(end=1)]]))

    def fail(self):
        self.fleet.fail(self.rng.choice(self.clusters), waits=False, removal=None, granted=True)

    def go_on(self):
        for rollout in Rollout.objects.filter(state="halted"):
            steering.go_on(self.portal.actor("admin"), rollout.pk, reason="Known")
        self.fleet.pass_wave()


def waiting_places():
    return {
        (member.pk, cluster)
        for member in Member.objects.all()
        for wave in member.rollout.waves
        for cluster in (wave.clusters if wave.state == "waiting" else ())
    }


def released():
    rows = Delivery.objects.wanted().filter(unreleased=False).select_related("cluster")
    return {d.id: ((d.mapping_id, d.cluster.name), d.revision) for d in rows}


@pytest.mark.parametrize("seed", range(3))
def test_waiting_clusters_keep_what_they_have_and_all_arrives_in_the_end(fleet, seed):
    history = History(fleet, rng := random.Random(seed))
    fleet.set_rules(RULES)
    acts = [history.edit, history.go_on] * 3 + [history.remove, history.fail, history.set_freeze]
    for _ in range(25):
        act = rng.choice([*acts, history.add_cluster, history.add_namespace, history.move_store])
        before = released()
        with suppress(Refusal):
            act()
        after, waiting = released(), waiting_places()
        is_frozen = frozen_now(clock.now()) and act != history.set_freeze
        for key, (place, revision) in before.items():
            if place in waiting or (is_frozen and place[1] != "dev-1"):
                assert after.get(key) == (place, revision), act
        for place, revision in after.values():
            assert place not in waiting or revision < Mapping.objects.get(id=place[0]).revision

    fleet.set_rules(RULES)
    for _ in range(6):
        history.go_on()
    assert not Rollout.objects.live().exists()
    estate, columns = (
        stored_estate(),
        ("mapping", "cluster__name", "namespace", "revision", "waits"),
    )
    assert set(Delivery.objects.open().values_list(*columns)) == {
        (mapping.id, place.cluster, place.namespace, mapping.revision, False)
        for mapping in Mapping.objects.live()
        for place in estate.reached(mapping.parsed)
    }
