"""Real Kubernetes API servers and a real Vault on loopback, for tests and the demo."""

from syncapp.sandbox.api import AdminApi, ApiError
from syncapp.sandbox.cluster import AttachedCluster, Cluster
from syncapp.sandbox.errors import ProgramsUnavailable, SandboxError
from syncapp.sandbox.local_cluster import SandboxCluster
from syncapp.sandbox.sandbox import Sandbox
from syncapp.sandbox.vault import Vault

__all__ = [
    "AdminApi",
    "ApiError",
    "AttachedCluster",
    "Cluster",
    "ProgramsUnavailable",
    "Sandbox",
    "SandboxCluster",
    "SandboxError",
    "Vault",
]
