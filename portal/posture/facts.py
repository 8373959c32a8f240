"""What a worker learns about a cluster. None always means that it could not tell."""

from typing import Literal

from pydantic import BaseModel

from portal.operators.instances import Instance


class Permission(BaseModel, frozen=True):
    verb: str
    resource: str
    group: str = ""
    namespace: str = ""  # Empty for the whole cluster.
    name: str = ""


class Encryption(BaseModel):
    enabled: bool
    source: Literal["metrics", "openshift"]
    provider: str = ""


class InstalledPolicy(BaseModel):
    mode: Literal["absent", "warn", "deny"]
    digest: str = ""


class Facts(BaseModel):
    kubernetes_version: str | None = None
    username: str | None = None
    missing_permissions: list[Permission] | None = None
    excess_permissions: list[Permission] | None = None
    eso_versions: list[str] | None = None
    instances: list[Instance] | None = None
    reloaders: list[str] | None = None
    # Where Deployments were listed; empty for the whole cluster.
    searched: list[str] = []
    legacy_operator: bool | None = None
    openshift: bool | None = None
    encryption: Encryption | None = None
    reads_metrics: bool = False
    admission_policy: InstalledPolicy | None = None
