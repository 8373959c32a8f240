"""The Mapping document: an allow-list of ESO's fields, under ESO's names."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from portal.documents.fields import (
    BaseDocument,
    Duration,
    LabelKey,
    Labels,
    Name,
    ObjectName,
    Ref,
    Schema,
    Screened,
    Text,
    matching,
)
from portal.documents.platform import Description

MAX_DESTINATIONS = 200

SecretKey = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=253),
    matching(
        r"(?!\.$|\.\.)[-._a-zA-Z0-9]+",
        "A key of a Secret holds only letters, digits, '-', '_' and '.'.",
    ),
]
ShortText = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=512), Screened
]
SecretType = Literal[
    "Opaque",
    "kubernetes.io/tls",
    "kubernetes.io/dockerconfigjson",
    "kubernetes.io/basic-auth",
    "kubernetes.io/ssh-auth",
]


class Destination(Schema):
    environment: Name
    namespace: Name
    cluster: Name | None = None
    cluster_labels: Labels = {}

    def selects(self, cluster: str, labels: Mapping[str, str]) -> bool:
        """Tell whether a cluster of this destination's environment is meant."""
        return self.cluster in (None, cluster) and self.cluster_labels.items() <= labels.items()


class Decoding(Schema):
    conversion_strategy: Literal["Default", "Unicode"] | None = None
    decoding_strategy: Literal["None", "Base64", "Base64URL", "Auto"] | None = None
    null_byte_policy: Literal["Ignore", "Fail"] | None = None


class RemoteRef(Decoding):
    key: ShortText
    property: ShortText | None = None
    version: ShortText | None = None
    metadata_policy: Literal["None", "Fetch"] | None = None


class DataEntry(Schema):
    secret_key: SecretKey
    remote_ref: RemoteRef


class FindName(Schema):
    regexp: ShortText


class Find(Decoding):
    path: ShortText
    name: FindName | None = None
    tags: dict[ShortText, ShortText] = Field(default={}, max_length=20)


class RewriteRegexp(Schema):
    source: Annotated[str, Field(max_length=256), Screened]
    target: Annotated[str, Field(max_length=256), Screened]


class Rewrite(Schema):
    regexp: RewriteRegexp


class DataFromEntry(Schema):
    extract: RemoteRef | None = None
    find: Find | None = None
    rewrite: list[Rewrite] = Field(default=[], max_length=8)


class TemplateMetadata(Schema):
    labels: Labels = {}
    annotations: dict[LabelKey, Annotated[str, Field(max_length=2048), Screened]] = Field(
        default={}, max_length=64
    )


class Template(Schema):
    type: SecretType | None = None
    engine_version: Literal["v2"] | None = None
    merge_policy: Literal["Replace", "Merge"] | None = None
    metadata: TemplateMetadata = TemplateMetadata()
    data: dict[SecretKey, Text] = Field(default={}, max_length=200)


class Target(Schema):
    name: ObjectName | None = None
    creation_policy: Literal["Owner", "Orphan", "Merge", "CreateOrMerge", "None"] | None = None
    deletion_policy: Literal["Retain", "Delete", "Merge"] | None = None
    immutable: bool = False
    template: Template = Template()

    @property
    def owns_secret(self) -> bool:
        return self.creation_policy in (None, "Owner")


class MappingSpec(Schema):
    backend: Name
    destinations: list[Destination] = Field(min_length=1, max_length=MAX_DESTINATIONS)
    external_secret_name: ObjectName | None = None
    refresh_interval: Duration | None = None
    refresh_policy: Literal["Periodic", "OnChange", "CreatedOnce"] | None = None
    target: Target = Target()
    data: list[DataEntry] = Field(default=[], max_length=500)
    data_from: list[DataFromEntry] = Field(default=[], max_length=50)
    description: Description = ""
    restart_on_rotation: bool = False

    @property
    def environments(self) -> set[str]:
        return {destination.environment for destination in self.destinations}

    def remote_refs(self) -> Iterator[tuple[str, RemoteRef]]:
        """Yield each reference to one backend secret, with the path of its field."""
        for index, entry in enumerate(self.data):
            yield f"spec.data[{index}].remoteRef", entry.remote_ref
        for index, source in enumerate(self.data_from):
            if source.extract:
                yield f"spec.dataFrom[{index}].extract", source.extract

    def finds(self) -> Iterator[tuple[str, Find]]:
        for index, source in enumerate(self.data_from):
            if source.find:
                yield f"spec.dataFrom[{index}].find", source.find

    def rewrites(self) -> Iterator[tuple[str, RewriteRegexp]]:
        for index, source in enumerate(self.data_from):
            for step, rewrite in enumerate(source.rewrite):
                yield f"spec.dataFrom[{index}].rewrite[{step}].regexp", rewrite.regexp


class MappingMetadata(Schema):
    name: ObjectName
    tenant: Name


class MappingDocument(BaseDocument):
    kind: Literal["Mapping"]
    metadata: MappingMetadata
    spec: MappingSpec

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.metadata.name, self.metadata.tenant)

    @property
    def external_secret_name(self) -> str:
        return self.spec.external_secret_name or self.metadata.name

    @property
    def secret_name(self) -> str:
        return self.spec.target.name or self.external_secret_name
