"""0.2.0's functions on exposures, over the record of what each Secret may hold."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from portal.documents.specs import content_digest
from portal.fleet.models import Backend
from portal.mappings import contents
from portal.mappings.models import Delivery
from portal.mappings.references import References, references_of
from portal.records import Authority


def authorise_exposures(deliveries: Iterable[Delivery], authority: Authority) -> None:
    contents.authorise({delivery: _references(delivery) for delivery in deliveries}, authority)


def _references(delivery: Delivery) -> dict[str, References]:
    backends = Backend.objects.filter(id__in=[source.backend_id for source in delivery.reads])
    environment = delivery.cluster.parsed.spec.environment
    spec = delivery.mapping.parsed.spec
    return {
        str(b.id): references_of(spec, b.parsed.spec.provider, environment, b.name)
        for b in backends
    }


def close_dropped_exposures(former_policies: Mapping[Any, str], time: datetime) -> None:
    contents.note_written(former_policies, time)


def frozen_mark(delivery: Delivery) -> str:
    return f"{delivery.secret_name}/{content_digest(delivery.spec)}"
