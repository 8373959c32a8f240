"""The documents that platform admins write."""

from portal.manifests.platform.administration import AdministrationDocument, AdministrationSpec
from portal.manifests.platform.backend import (
    BackendDocument,
    BackendOverride,
    BackendSpec,
    Route,
    Store,
    StoreRef,
)
from portal.manifests.platform.base import Description, PlatformDocument
from portal.manifests.platform.cluster import (
    ClusterDocument,
    ClusterMetadata,
    ClusterSpec,
    Connection,
)
from portal.manifests.platform.environment import EnvironmentDocument, EnvironmentSpec
from portal.manifests.platform.grants import BackendGrant, NamespaceGrant, NamespacePattern
from portal.manifests.platform.members import Member, Role
from portal.manifests.platform.services import Provider, VaultConnection
from portal.manifests.platform.tenant import TenantDocument, TenantSpec

__all__ = [
    "AdministrationDocument",
    "AdministrationSpec",
    "BackendDocument",
    "BackendGrant",
    "BackendOverride",
    "BackendSpec",
    "ClusterDocument",
    "ClusterMetadata",
    "ClusterSpec",
    "Connection",
    "Description",
    "EnvironmentDocument",
    "EnvironmentSpec",
    "Member",
    "NamespaceGrant",
    "NamespacePattern",
    "PlatformDocument",
    "Provider",
    "Role",
    "Route",
    "Store",
    "StoreRef",
    "TenantDocument",
    "TenantSpec",
    "VaultConnection",
]
