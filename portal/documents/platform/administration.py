"""The installation's one document about itself: who administers it, and under which rule."""

from typing import Final, Literal

from pydantic import Field

from portal.documents.fields import Metadata, Schema
from portal.documents.platform.base import PlatformDocument
from portal.documents.platform.members import InstallationMember, LocalGroup

ADMINISTRATION_NAME: Final = "portal"


class AdministrationMetadata(Metadata):
    name: Literal["portal"]


class AdministrationSpec(Schema):
    two_person: bool = False
    members: list[InstallationMember] = Field(default=[], max_length=500)
    groups: list[LocalGroup] = Field(default=[], max_length=200)


class AdministrationDocument(PlatformDocument):
    kind: Literal["Administration"]
    metadata: AdministrationMetadata
    spec: AdministrationSpec = AdministrationSpec()
