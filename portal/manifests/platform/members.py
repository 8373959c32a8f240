"""Who holds a role."""

from typing import Literal

from portal.manifests.fields import (
    Schema,
    UserName,
)

Role = Literal["viewer", "editor", "approver", "owner"]


class Member(Schema):
    user: UserName
    role: Role
