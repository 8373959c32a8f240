"""The operators that a cluster runs."""

from portal.posture import advisories
from portal.posture.checks.answers import Answer, Evidence, unknown
from portal.posture.facts import Facts
from portal.texts import counted, some_of

_OPERATOR_NAMESPACES = (
    "Name the namespaces where it runs in operatorNamespaces, and apply the roles on the "
    "cluster's Access tab."
)
_NO_DISCOVERY = unknown(
    "The server did not list its APIs.",
    "Let the portal use discovery, as the role system:discovery does.",
)


def check_eso_api(seen: Evidence) -> Answer:
    if (versions := seen.facts.eso_versions) is None:
        return _NO_DISCOVERY
    if not versions:
        fix = "Install the External Secrets Operator, with its CRDs."
        return Answer("problem", "not served", "Nothing can be delivered here.", fix)
    return Answer("ok", ", ".join(versions))


def _searched(facts: Facts) -> str:
    return some_of(facts.searched) or "the whole cluster"


def check_operators(seen: Evidence) -> Answer:
    if (instances := seen.facts.instances) is None:
        return unknown("The portal may not list Deployments.", _OPERATOR_NAMESPACES)
    if not instances:
        detail = f"No Deployment in {_searched(seen.facts)} has the label of ESO's chart."
        return unknown(detail, f"Install it, if it is missing. {_OPERATOR_NAMESPACES}")
    if down := [instance for instance in instances if not instance.running]:
        detail = f"No pod is available for {some_of(down)}, so its Secrets are not refreshed."
        return Answer("problem", f"{len(down)} down", detail, "Look at the Deployment's events.")
    return Answer("ok", f"{len(instances)} running", f"Looked for in {_searched(seen.facts)}.")


def check_advisories(seen: Evidence) -> Answer:
    releases = {i: advisories.release_of(i.version) for i in seen.facts.instances or ()}
    upgrade = (
        f"Upgrade to the newest release, or at least {'.'.join(map(str, advisories.PREFERRED))}."
    )
    found = {i: advisories.advisories_for(release) for i, release in releases.items() if release}
    if applying := [a for a in advisories.ADVISORIES if any(a in some for some in found.values())]:
        listed = "; ".join(f"{advisory.id} ({advisory.subject})" for advisory in applying)
        affected = some_of(f"{i} {i.version}" for i, some in found.items() if some)
        summary = counted(len(applying), "advisory", "advisories")
        return Answer("problem", summary, f"{affected}: {listed}.", upgrade)
    if not releases or None in releases.values():
        return unknown("The version of an operator is not known.", f"Check its image. {upgrade}")
    if any(release and release < advisories.PREFERRED for release in releases.values()):
        detail = (
            "No listed advisory applies, but templateFrom.target evades a check of Secret types."
        )
        return Answer("warning", "upgrade", detail, upgrade)
    detail = "ESO supports only its newest release, and the portal does not know which that is."
    return Answer("ok", f"no known advisory as of {advisories.AS_OF}", detail)


def check_reloader(seen: Evidence) -> Answer:
    if seen.facts.reloaders:
        return Answer("ok", "running", f"{some_of(seen.facts.reloaders)} can restart workloads.")
    if seen.facts.reloaders is None:
        return unknown("The portal may not list Deployments.", _OPERATOR_NAMESPACES)
    detail = f"None runs in {_searched(seen.facts)}."
    if seen.facts.searched:
        return unknown(detail, _OPERATOR_NAMESPACES)
    return Answer("warning", "absent", detail, "Install it, if pods should restart on rotation.")


def check_legacy_operator(seen: Evidence) -> Answer:
    if seen.facts.legacy_operator is None:
        return _NO_DISCOVERY
    if not seen.facts.legacy_operator:
        return Answer("ok", "absent")
    detail = "The API of kubernetes-external-secrets is served, so it may write Secrets too."
    fix = (
        "Convert its objects on the Import page. Delete them with --cascade=orphan, "
        "which keeps their Secrets, and only then remove its Deployment and CRD."
    )
    return Answer("warning", "left over", detail, fix)


def check_openshift(seen: Evidence) -> Answer:
    if seen.facts.openshift is None:
        return _NO_DISCOVERY
    if seen.facts.openshift:
        return Answer("ok", "yes", "Operators must be installed without a fixed user id.")
    return Answer("ok", "no")
