"""Whether Secrets are encrypted in etcd, and whether the portal can be bypassed."""

from portal.operators.admission import admission_objects, policy_digest
from portal.posture import encryption
from portal.posture.checks.answers import APPLY_ROLES, Answer, Evidence, unknown


def check_encryption(seen: Evidence) -> Answer:
    shown, verdict = seen.facts.encryption, encryption.verdict(seen.spec, seen.facts)
    if verdict == "attested":
        return Answer("ok", verdict, f"An admin attests: {seen.spec.encryption_attestation}")
    if shown:
        source = "OpenShift's APIServer object" if shown.source == "openshift" else "its metrics"
        if shown.enabled:
            return Answer("ok", verdict, f"The server uses {shown.provider}, by {source}.")
        detail = f"The server stores Secrets unencrypted, by {source}."
        fix = "Turn on encryption at rest, write every Secret again, and check again."
    else:
        detail = "The portal may not read the server's metrics."
        fix = "Apply the roles on the Access tab, or attest it in encryptionAttestation."
        if seen.facts.reads_metrics:
            detail = "The server's metrics do not settle it."
            fix = "Write any Secret and check again, or attest it in encryptionAttestation."
    if encryption.is_required(seen.cluster):
        detail += " The environment requires encryption, so nothing new is written here."
        return Answer("problem", verdict, detail, fix)
    return Answer("warning" if shown else "unknown", verdict, detail, fix)


def check_admission(seen: Evidence) -> Answer:
    installed, user = seen.facts.admission_policy, seen.facts.username
    fix = "Apply the policy on the cluster's Access tab. It needs Kubernetes 1.30."
    if installed is None:
        return unknown("The portal may not read its admission policy.", APPLY_ROLES)
    if installed.mode == "absent":
        detail = "Whoever may edit a namespace can write ExternalSecrets there, past every grant."
        return Answer("warning", "absent", detail, fix)
    wanted = admission_objects(
        seen.spec, seen.tenant_namespaces, user or "", seen.profiles, seen.reserved_namespaces
    )
    if installed.digest != policy_digest(*wanted):
        detail = "It differs from the one for today's grants, administrators and mode."
        return Answer("warning", "outdated", detail, fix)
    if installed.mode == "warn":
        fix = "Once nothing trips it, set admissionPolicy.mode to deny and apply it again."
        return Answer("warning", "warns", "Other writers are warned, and not stopped.", fix)
    return Answer("ok", "denies", "Only the portal and the named administrators may write.")
