from portal.mappings.models.contents import (
    Exposure,
    Fate,
    KeyReference,
    LegacyExposure,
    ReferenceSet,
    SecretContent,
)
from portal.mappings.models.deliveries import (
    OPEN,
    Delivery,
    DeliveryQuerySet,
    HeldObject,
    Mapping,
    Removal,
    Tally,
    Transition,
)

__all__ = [
    "OPEN",
    "Delivery",
    "DeliveryQuerySet",
    "Exposure",
    "Fate",
    "HeldObject",
    "KeyReference",
    "LegacyExposure",
    "Mapping",
    "ReferenceSet",
    "Removal",
    "SecretContent",
    "Tally",
    "Transition",
]
