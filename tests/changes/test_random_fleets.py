"""Random namespaces, labels, grants and destinations, against a plain model of who gets what."""

import random
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import product

import pytest

from portal.mappings.models import Delivery, Exposure
from portal.policy.tenancy import Tenancy
from portal.refusals import Refusal
from tests.support import documents
from tests.support.namespaces import has_namespaces, loses_namespaces

CLUSTERS = ("dev-1", "dev-2")
NAMESPACES = ("a-1", "a-2", "b-1", "kube-a")
PATTERNS = ("*", "a-*", "b-*", "a-1")
TENANTS, NAMES, REGIONS = ("payments", "search"), ("db", "pull"), ("eu", "us")
STEPS = 150


def matches(pattern, namespace):
    return fnmatchcase(namespace, pattern) and not namespace.startswith("kube-")


class Fleet:
    def __init__(self, portal, seed):
        self.portal, self.pick, self.delivered = portal, random.Random(seed), 0
        self.regions, self.grants = dict.fromkeys(CLUSTERS, "eu"), {name: [] for name in TENANTS}
        self.namespaces, self.mappings = {}, {}
        self.store(self.regions, self.grants)

    def store(self, regions, grants):
        clusters = (documents.cluster(name, labels={"region": regions[name]}) for name in CLUSTERS)
        tenants = (documents.tenant(name, namespaces=grants[name]) for name in TENANTS)
        self.portal.apply("admin", *clusters, *tenants, secret=self.pick.choice(["", "remove"]))
        self.regions, self.grants = regions, grants

    def relabel(self):
        self.store(
            self.regions | {self.pick.choice(CLUSTERS): self.pick.choice([*REGIONS, ""])},
            self.grants,
        )

    def grant(self):
        pick = self.pick
        grants = [
            {"environment": "dev", "names": [pick.choice(PATTERNS)]}
            | pick.choice([{}, {"secrets": [pick.choice(NAMES)]}])
            | pick.choice([{}, {}, {"clusterLabels": {"region": pick.choice(REGIONS)}}])
            for _ in range(pick.randint(1, 2))
        ]
        self.store(self.regions, self.grants | {pick.choice(TENANTS): grants})

    def map(self):
        tenant, name = self.pick.choice(TENANTS), self.pick.choice(NAMES)
        destination = {"environment": "dev", "namespace": self.pick.choice(PATTERNS[:3])}
        destination["namespaceLabels"] = self.pick.choice([{}, {"on": "yes"}])
        key = f"{tenant}/dev/" + self.pick.choice(["db", "${labels.region}", "${namespace}"])
        self.portal.commit(documents.mapping(name, tenant, destinations=[destination], key=key))
        self.mappings[tenant, name] = destination, key

    def label(self):
        cluster, namespace = self.pick.choice(CLUSTERS), self.pick.choice(NAMESPACES)
        labels = self.namespaces[cluster, namespace] = self.pick.choice([{}, {"on": "yes"}])
        has_namespaces(cluster, {namespace: labels})

    def delete(self):
        place = self.pick.choice(CLUSTERS), self.pick.choice(NAMESPACES)
        self.namespaces.pop(place, None)
        loses_namespaces(*place)

    def owner(self, cluster, namespace, name):
        here = [
            (tenant, grant.get("secrets"))
            for tenant, grants in self.grants.items()
            for grant in grants
            if matches(grant["names"][0], namespace)
            and grant.get("clusterLabels") in (None, {"region": self.regions[cluster]})
        ]
        owners = {t for t, names in here if names == [name]} or {
            t for t, names in here if not names
        }
        assert len(owners) <= 1, "A name has two owners"
        return next(iter(owners), None)

    def wanted(self):
        for ((cluster, namespace), labels), ((tenant, name), (to, key)) in product(
            self.namespaces.items(), self.mappings.items()
        ):
            key = key.replace("${namespace}", namespace).replace(
                "${labels.region}", self.regions[cluster]
            )
            is_selected = matches(to["namespace"], namespace) and to["namespaceLabels"] in (
                {},
                labels,
            )
            if (
                is_selected
                and not key.endswith("/")
                and self.owner(cluster, namespace, name) == tenant
            ):
                yield tenant, name, cluster, namespace, key

    def check(self):
        columns = ("tenant__name", "name", "cluster__name", "namespace", "keys__0")
        rows = Delivery.objects.wanted()
        written, wanted = (
            set(rows.filter(state="pending").values_list(*columns)),
            set(self.wanted()),
        )
        waiting = set(rows.filter(cause="name-taken").values_list(*columns))
        assert written <= wanted, "A delivery is outside its grants or its destination"
        assert wanted <= written | waiting, "A delivery is missing"
        for held in (Delivery.objects.open(), Exposure.objects.present()):
            assert set(held.values_list("cluster__name", "namespace")) <= self.namespaces.keys()
        self.delivered += len(written)

    def run(self):
        actions = {self.label: 6, self.delete: 2, self.map: 4, self.grant: 3, self.relabel: 1}
        for action in self.pick.choices(list(actions), list(actions.values()), k=STEPS):
            with suppress(Refusal):
                action()
            self.check()


@pytest.mark.parametrize("seed", range(3))
def test_each_namespace_gets_exactly_what_its_grants_and_labels_say(portal_without_clusters, seed):
    fleet = Fleet(portal_without_clusters, seed)
    fleet.run()
    assert fleet.delivered > STEPS / 2, "The history is too tame to prove anything"


def test_the_model_notices_a_name_with_no_owner(portal_without_clusters, monkeypatch):
    monkeypatch.setattr(Tenancy, "check_names", lambda *_: None)
    with pytest.raises(AssertionError, match="outside its grants"):
        Fleet(portal_without_clusters, 0).run()
