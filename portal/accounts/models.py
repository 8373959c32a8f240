import uuid
from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils import timezone

from portal.manifests.fields import Ref
from portal.manifests.screening import storable
from portal.records import Dated


def as_username(typed: str) -> str:
    return storable(typed).strip().lower()


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username=as_username(username or ""))


class User(AbstractBaseUser):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    username = models.CharField(max_length=150, unique=True)
    is_active = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = "username"

    @property
    def ref(self) -> Ref:
        return Ref("User", self.username)


class InstallationRole(Dated):
    user = models.ForeignKey(User, models.PROTECT, related_name="installation_roles")
    role = models.CharField(max_length=32)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["user", "role"],
                condition=models.Q(valid_to=None),
                name="one_current_installation_role",
            )
        ]

    def __str__(self) -> str:
        return self.role


class Token(Dated):
    """A personal API token. Only its hash is stored; `valid_to` is when it was revoked."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    label = models.CharField(max_length=100)
    hash = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.label

    @property
    def ref(self) -> Ref:
        return Ref("Token", str(self.id))

    @property
    def is_usable(self) -> bool:
        return self.valid_to is None and not (self.expires_at and self.expires_at <= timezone.now())
