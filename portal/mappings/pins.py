"""What an adoption is approved against."""

from dataclasses import dataclass


@dataclass(frozen=True, order=True, slots=True)
class Pin:
    """One live object as a worker read it. A push takes over only an object that still matches."""

    mapping: str
    cluster: str
    namespace: str
    name: str
    uid: str
    fingerprint: str  # A digest of its spec, labels, annotations and owners.
    generation: int
    digest: str  # That of the spec to which it was converted.
    tracked_by: str = ""  # The tool from which the author has confirmed taking it.
    former_store: str = ""  # Its store, if that is not the backend's.
    same_address: bool = True  # Both stores are known to read from one place.

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name} on {self.cluster}"
