"""An environment, which carries the approval rule, the waves and the freezes."""

from typing import Literal

from pydantic import Field

from portal.documents.fields import UserName
from portal.documents.platform.approval import ApprovalRule
from portal.documents.platform.base import Description, PlatformDocument
from portal.documents.platform.rollout import Freeze, RolloutSpec


class EnvironmentSpec(ApprovalRule):
    approvals: int = Field(ge=0, le=10)
    break_glass: list[UserName] = Field(default=[], max_length=100)
    require_encryption: bool = False
    description: Description = ""
    rollout: RolloutSpec | None = None
    freezes: list[Freeze] = Field(default=[], max_length=50)


class EnvironmentDocument(PlatformDocument):
    kind: Literal["Environment"]
    spec: EnvironmentSpec
