"""An environment, which carries the approval rule."""

from typing import Literal

from pydantic import Field

from portal.documents.fields import UserName
from portal.documents.platform.approval import ApprovalRule
from portal.documents.platform.base import Description, PlatformDocument


class EnvironmentSpec(ApprovalRule):
    approvals: int = Field(ge=0, le=10)
    break_glass: list[UserName] = Field(default=[], max_length=100)
    require_encryption: bool = False
    description: Description = ""


class EnvironmentDocument(PlatformDocument):
    kind: Literal["Environment"]
    spec: EnvironmentSpec
