from syncapp.kube.workloads import read_references
from tests.workloads.support import controller


def test_a_volume_of_another_kind_may_have_items_without_keys():
    fields = {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}
    volumes = [
        {"name": "info", "downwardAPI": fields},
        {"name": "db", "secret": {"secretName": "db"}},
    ]
    found = read_references("Deployment", controller("payments", "api", volumes=volumes))
    assert [(reference.secret, reference.whole) for reference in found] == [("db", True)]
