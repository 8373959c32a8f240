"""How to install the External Secrets Operator and Reloader, described once for many clusters."""

from portal.manifests.operators.policy import profile_problems
from portal.manifests.operators.profile import OperatorProfileDocument, OperatorProfileSpec

__all__ = ["OperatorProfileDocument", "OperatorProfileSpec", "profile_problems"]
