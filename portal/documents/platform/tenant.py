"""A team, with its members and grants."""

from typing import Literal

from pydantic import Field

from portal.documents.fields import Schema
from portal.documents.generators import GeneratorName
from portal.documents.platform.approval import TenantRule
from portal.documents.platform.base import Description, PlatformDocument
from portal.documents.platform.grants import BackendGrant, NamespaceGrant
from portal.documents.platform.members import Member


class TenantSpec(Schema):
    members: list[Member] = Field(default=[], max_length=2000)
    namespaces: list[NamespaceGrant] = Field(default=[], max_length=100)
    backends: list[BackendGrant] = Field(default=[], max_length=100)
    generators: list[GeneratorName] = Field(default=[], max_length=4)
    approval_rules: list[TenantRule] = Field(default=[], max_length=100)
    description: Description = ""


class TenantDocument(PlatformDocument):
    kind: Literal["Tenant"]
    spec: TenantSpec = TenantSpec()
