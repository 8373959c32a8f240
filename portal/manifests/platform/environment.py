"""An environment, which carries the approval rule."""

from typing import Literal

from pydantic import Field

from portal.manifests.fields import (
    Schema,
)
from portal.manifests.platform.base import Description, PlatformDocument


class EnvironmentSpec(Schema):
    approvals: int = Field(ge=0, le=10)
    description: Description = ""


class EnvironmentDocument(PlatformDocument):
    kind: Literal["Environment"]
    spec: EnvironmentSpec
