import pytest

from portal.mappings.models import Delivery
from portal.refusals import Refusal


def refusal_of(action, *arguments, **options):
    with pytest.raises(Refusal) as caught:
        action(*arguments, **options)
    return caught.value


def deliveries(mapping="db", tenant="payments"):
    """By cluster: the state of each open delivery, then its cause or its Secret's fate."""
    rows = Delivery.objects.open().filter(mapping__name=mapping, tenant__name=tenant).order_by("id")
    return {
        row.cluster.name: f"{row.state} {row.removal.secret if row.removal else row.cause}".strip()
        for row in rows
    }


def warnings(change):
    return {warning["code"]: warning["message"] for warning in change.warnings}


def in_region(region):
    return [{"environment": "prod", "namespace": "payments", "clusterLabels": {"region": region}}]


def members(**roles):
    """Members of payments, by the part of their name after `payments-`."""
    return [{"user": f"payments-{name}", "role": role} for name, role in roles.items()]
