"""What a change to mappings needs before it commits."""

from typing import Annotated

from pydantic import AfterValidator, Field

from portal.documents.durations import seconds
from portal.documents.fields import Duration, Name, Schema
from portal.documents.platform.members import GroupName
from portal.documents.problems import Violation


def _long_enough(duration: str) -> str:
    if seconds(duration) < 60:
        raise Violation("invalid-value", "Give reviewers at least 1m, or leave this out.")
    return duration


class ApprovalRule(Schema):
    approvals: int = Field(default=0, ge=0, le=10)
    required_groups: list[GroupName] = Field(default=[], max_length=10)
    require_reason: bool = False
    require_ticket: bool = False
    expires_after: Annotated[Duration, AfterValidator(_long_enough)] | None = None


class TenantRule(ApprovalRule):
    """Applies as well as the environment's own rule, and so can only tighten it."""

    environment: Name
