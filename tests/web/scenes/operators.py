from tests.operators.support import EVERYTHING, profile
from tests.support import documents


def pages(portal, text):
    words = {"description": text, "podAnnotations": {"example.com/note": text}}
    portal.apply(
        "admin",
        profile("main", **EVERYTHING | words),
        profile("extra", primary=False, namespace="eso-extra"),
        documents.environment("lab"),
        documents.cluster("lab-1", "lab", operatorProfiles=["main", "extra"]),
    )
    portal.commit(documents.mapping("restarting", restartOnRotation=True))
    return [
        ("operator-profiles", "admin", "/operator-profiles/"),
        ("operator-profile", "admin", "/operator-profiles/main/"),
        ("additional-operator-profile", "admin", "/operator-profiles/extra/"),
        ("edit-operator-profile", "admin", "/operator-profiles/main/edit/"),
        ("restarting-mapping", "payments-viewer", "/tenants/payments/mappings/restarting/"),
    ]
