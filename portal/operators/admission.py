"""A ValidatingAdmissionPolicy that leaves ESO's objects in tenants' namespaces to the portal."""

import json
from collections.abc import Collection, Iterable

from portal.documents.api_groups import ADMISSION_GROUP, ESO_GROUP
from portal.documents.canonical import Json, digest_of
from portal.documents.platform import ClusterSpec
from portal.operators import known
from portal.operators.cluster_roles import NAME
from portal.policy.grants import SYSTEM_NAMESPACES, SYSTEM_PREFIXES, any_matches

_ACTIONS = {"warn": ["Warn", "Audit"], "deny": ["Deny", "Audit"]}
_MESSAGE = "In this namespace, Secret Portal manages External Secrets. Propose the change there."


def admission_objects(
    spec: ClusterSpec,
    patterns: Collection[str],
    portal_user: str,
    profiles: known.Profiles,
    reserved: Collection[str],
) -> list[Json]:
    """`patterns` are the namespace grants of the cluster's environment."""
    reserved = [name for name in reserved if any_matches(patterns, name)]
    is_operator = _is_operator(spec, patterns, profiles, reserved)
    if spec.namespaces:
        patterns = [name for name in spec.namespaces if any_matches(patterns, name, reserved)]
    named = spec.admission_policy
    variables = {
        "isNamed": f"request.userInfo.username in {_listed([portal_user, *named.users])} || "
        + _in_groups(named.groups),
        "isOperator": is_operator,
    }
    # The operator may spell a spec anew when it sets a finalizer, so its updates all pass.
    # It creates only the records by which it cleans up after a generator.
    allowed = (
        'variables.isNamed || (request.operation == "UPDATE" ? '
        "variables.isOperator || object.?spec == oldObject.?spec : "
        'variables.isOperator && request.resource.resource == "generatorstates")'
    )
    rule = {
        "apiGroups": [ESO_GROUP, f"generators.{ESO_GROUP}"],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": ["*"],
        "scope": "Namespaced",
    }
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [rule]},
        "matchConditions": [
            {"name": "tenant-namespace", "expression": _in_namespaces(patterns, reserved)}
        ],
        "variables": [{"name": name, "expression": text} for name, text in variables.items()],
        "validations": [{"expression": allowed, "message": _MESSAGE, "reason": "Forbidden"}],
    }
    binding = {"policyName": NAME, "validationActions": _ACTIONS[named.mode]}
    return [
        _object("ValidatingAdmissionPolicy", policy),
        _object("ValidatingAdmissionPolicyBinding", binding),
    ]


def policy_digest(policy: Json, binding: Json) -> str:
    """The same for generated objects and for the server's copies, which have defaults added."""
    constraints = policy["spec"].get("matchConstraints", {}) | {"matchPolicy": None}
    specs = (policy["spec"] | {"matchConstraints": None}, constraints, binding["spec"])
    return digest_of([{key: value for key, value in spec.items() if value} for spec in specs])


def _is_operator(
    spec: ClusterSpec,
    patterns: Collection[str],
    profiles: known.Profiles,
    reserved: Collection[str],
) -> str:
    """In a tenant's namespace only a profile's own account counts: the others are the tenant's."""
    namespaces = known.with_profile_namespaces(spec, profiles).operator_namespaces
    apart = [name for name in namespaces if not any_matches(patterns, name, reserved)]
    accounts = (
        f"system:serviceaccount:{profile.spec.namespace}:{profile.service_account_name}"
        for profile in known.attached_to(spec, profiles)
        if profile.spec.namespace not in apart
    )
    groups = (f"system:serviceaccounts:{name}" for name in apart)
    return f"request.userInfo.username in {_listed(accounts)} || {_in_groups(groups)}"


def _in_namespaces(patterns: Collection[str], reserved: Collection[str]) -> str:
    """Say in CEL what `namespace_matches` says."""
    names = _listed(p for p in patterns if not p.endswith("*"))
    prefixes = _listed(p[:-1] for p in patterns if p.endswith("*"))
    starts = ".exists(prefix, request.namespace.startsWith(prefix))"
    return (
        f"request.namespace in {names} || ({prefixes}{starts} && "
        f"!{_listed(SYSTEM_PREFIXES)}{starts} && "
        f"!(request.namespace in {_listed([*SYSTEM_NAMESPACES, *reserved])}))"
    )


def _in_groups(groups: Iterable[str]) -> str:
    return f"request.userInfo.?groups.orValue([]).exists(group, group in {_listed(groups)})"


def _listed(texts: Iterable[str]) -> str:
    """A list of strings in JSON is one in CEL too, as long as no character is a surrogate pair."""
    return json.dumps(sorted(set(texts)), ensure_ascii=False)


def _object(kind: str, spec: Json) -> Json:
    api_version = f"{ADMISSION_GROUP}/v1"
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": NAME}, "spec": spec}
