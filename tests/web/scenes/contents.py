"""A key that a removed mapping has left in three Secrets."""

from portal.mappings.models import Delivery


def pages(portal, text):
    copy = Delivery.objects.filter(mapping__name="retired").earliest("id")
    key = "?backend=vault&key=payments/prod/retired"
    return [
        ("attest", "payments-editor", f"/deliveries/{copy.id}/attest-gone/"),
        ("retained-key", "admin", f"/keys/where/{key}"),
        ("revoke-retained-key", "admin", f"/keys/revoke/{key}"),
    ]
