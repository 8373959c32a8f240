from tests.clusters.support import observe_posture


def pages(portal, text):
    current = {"namespace": "external-secrets", "name": "external-secrets", "version": "v2.9.0"}
    old = {
        "namespace": "ibm",
        "name": "ibm",
        "version": "v2.2.0",
        "controller_class": text or "ibm",
    }
    observe_posture(
        "prod-eu-1",
        username=text or "system:serviceaccount:secret-portal:secret-portal",
        instances=[current, old | {"scope": "ibm", "cluster_stores": False}],
        excess_permissions=[{"verb": "get", "resource": "secrets", "namespace": "default"}],
        admission_policy={"mode": "absent"},
    )
    observe_posture("prod-us-1", instances=[current], legacy_operator=True, encryption=None)
    return [
        ("posture", "admin", "/posture/"),
        ("posture-of-member", "payments-viewer", "/posture/"),
        ("cluster-posture", "admin", "/clusters/prod-eu-1/posture/"),
        ("cluster-posture-of-member", "payments-viewer", "/clusters/prod-eu-1/posture/"),
        ("cluster-access", "admin", "/clusters/prod-eu-1/access/"),
        ("cluster-register", "admin", "/register/cluster/"),
        ("cluster-connect", "admin", "/register/cluster/connect/"),
    ]
