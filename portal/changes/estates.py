from portal.documents.kinds import PLATFORM_KINDS
from portal.policy.estate import Estate


def stored_estate() -> Estate:
    models = (kind.model for kind in PLATFORM_KINDS)
    return Estate.of(record.parsed for model in models for record in model.objects.live())
