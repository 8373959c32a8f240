"""Policies with which a backend itself holds a tenant to its grants."""

from collections.abc import Callable

from portal.manifests.backend_policies import aws, ibm, vault
from portal.manifests.backend_policies.scope import Policy, PolicyFile, Scope

__all__ = ["Policy", "PolicyFile", "Scope", "policy_for"]

_WRITERS: dict[str, Callable[[Scope, Policy], None]] = {
    "vault": vault.write,
    "aws-secrets-manager": aws.write,
    "aws-parameter-store": aws.write,
    "ibm-secrets-manager": ibm.write,
}


def policy_for(scope: Scope) -> Policy:
    use, provider = scope.use, scope.route.provider
    policy = Policy(use.tenant, use.backend, use.environment, provider)
    if provider not in _WRITERS:
        policy.notes.append(f"The portal generates no policy for {provider}.")
        return policy
    _WRITERS[provider](scope, policy)
    policy.notes += scope.notes()
    return policy
