"""The permissions that the portal's own log-in needs. None of them reads a value."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from portal.actors import Actor
from portal.catalogue.listings import backend_named, environment_names
from portal.manifests.platform import Provider, Route
from portal.refusals import Forbidden


@dataclass(frozen=True)
class Policy:
    environments: list[str]
    format: str
    advice: str
    text: str


def _vault(route: Route) -> tuple[str, str, str]:
    assert route.vault is not None  # noqa: S101
    rules = {"*": ["list"]}  # On KV v1, `read` gives the value.
    if route.vault.version != "v1":
        rules = {"metadata/*": ["list", "read"], "subkeys/*": ["read"]}
    text = "\n".join(
        f'path "{route.vault.mount}/{path}" {{\n  capabilities = {json.dumps(verbs)}\n}}\n'
        for path, verbs in rules.items()
    )
    return "vault-hcl", "Give the portal's token or role this policy, and Vault's default.", text


def _iam(action: str) -> Callable[[Route], tuple[str, str, str]]:
    def policy(route: Route) -> tuple[str, str, str]:
        statement: dict[str, object] = {"Effect": "Allow", "Action": action, "Resource": "*"}
        if route.aws:
            statement["Condition"] = {"StringEquals": {"aws:RequestedRegion": route.aws.region}}
        text = json.dumps({"Version": "2012-10-17", "Statement": [statement]}, indent=2)
        advice = "Attach this to the portal's role. AWS cannot limit this action to a prefix."
        return "iam-json", advice, text

    return policy


def _ibm(route: Route) -> tuple[str, str, str]:
    roles = [{"role_id": "crn:v1:bluemix:public:iam::::serviceRole:Reader"}]
    advice = (
        "Give the API key's service ID the service role Reader on the instance. "
        "SecretsReader, Writer and Manager would read values."
    )
    return "ibm-roles", advice, json.dumps({"roles": roles}, indent=2)


_WRITERS: dict[Provider, Callable[[Route], tuple[str, str, str]]] = {
    "vault": _vault,
    "aws-secrets-manager": _iam("secretsmanager:ListSecrets"),
    "aws-parameter-store": _iam("ssm:DescribeParameters"),
    "ibm-secrets-manager": _ibm,
}


def policy_of(route: Route) -> Policy:
    return Policy([], *_WRITERS[route.provider](route))


def policies_for(actor: Actor, name: str) -> list[Policy]:
    """Return one for each service behind a backend, whether or not it has a catalogue yet."""
    spec = backend_named(actor, name).parsed.spec
    if not actor.reads_everything:
        raise Forbidden("The portal's own policy is for platform admins and auditors.")
    if spec.provider not in _WRITERS:
        return []
    by_key_space: dict[str, Policy] = {}
    for environment in environment_names():
        route = spec.route(environment)
        by_key_space.setdefault(route.key_space, policy_of(route)).environments.append(environment)
    return list(by_key_space.values())
