"""Every check, in the order in which they are shown."""

from collections.abc import Callable
from dataclasses import dataclass

from portal.posture.checks import access, operators, protection
from portal.posture.checks.answers import Answer, Evidence, unknown


@dataclass(frozen=True)
class Check:
    id: str
    title: str
    answer: Callable[[Evidence], Answer]
    concerns_tenants: bool = False
    needs_cluster: bool = True  # Its answer is only as fresh as the last visit.


CHECKS = (
    Check(
        "connection",
        "Connection",
        access.check_connection,
        concerns_tenants=True,
        needs_cluster=False,
    ),
    Check("kubernetes", "Kubernetes", access.check_kubernetes),
    Check("credential", "Credential", access.check_credential, needs_cluster=False),
    Check("missing-permissions", "Missing permissions", access.check_missing_permissions),
    Check("excess-permissions", "Excess permissions", access.check_excess_permissions),
    Check("eso-api", "ESO API", operators.check_eso_api, concerns_tenants=True),
    Check("operators", "Operators", operators.check_operators),
    Check("advisories", "Advisories", operators.check_advisories),
    Check("reloader", "Reloader", operators.check_reloader, concerns_tenants=True),
    Check("legacy-operator", "Legacy operator", operators.check_legacy_operator),
    Check("openshift", "OpenShift", operators.check_openshift),
    Check("encryption", "Encryption in etcd", protection.check_encryption, concerns_tenants=True),
    Check("admission", "Admission policy", protection.check_admission),
)


def answer_to(check: Check, seen: Evidence) -> Answer:
    """What was well at an earlier visit is unknown now. What was wrong stays wrong."""
    answer = check.answer(seen)
    if seen.posture.is_current or not check.needs_cluster or answer.summary == "attested":
        return answer
    if seen.posture.checked_at is None and answer.level != "problem":
        return unknown()
    return unknown(f"When last seen: {answer.summary}.") if answer.level == "ok" else answer
