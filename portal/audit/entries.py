"""What an event will say. It has no Django, so that the engine can fill one in."""

import uuid
from dataclasses import dataclass, field
from typing import Literal

from portal.documents.canonical import Json
from portal.documents.fields import Ref

NOTHING = Ref("", "")


@dataclass
class Entry:
    """Callers list each field to record; nothing is redacted later."""

    action: str
    subject: Ref = NOTHING
    outcome: Literal["success", "refused"] = "success"
    reason: str = ""
    before: Json | None = None
    after: Json | None = None
    detail: Json = field(default_factory=dict)
    change_id: uuid.UUID | None = None
    id: uuid.UUID = field(default_factory=uuid.uuid4)

    @property
    def tenant(self) -> str:
        return self.subject.name if self.subject.kind == "Tenant" else self.subject.tenant
