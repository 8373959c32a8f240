"""A tenant's IAM permissions for Secrets Manager or Parameter Store, and its role's trust."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from shlex import join
from typing import TYPE_CHECKING

from portal.documents.canonical import Json, canonical_json
from portal.providers.aws.arns import is_arn
from portal.providers.aws.connection import AwsConnection, aws_partition, role_arn
from portal.providers.base import Policy, PolicyFile

if TYPE_CHECKING:
    from portal.policy.backend_policies import Holder, Scope

# IAM's limits in characters: for all of a role's inline policies, and by default for its trust.
_MOST_PERMISSIONS = 10_240
_MOST_TRUST = 2_048
_NO_ISSUER = "OIDC_ISSUER_OF_"
_NO_OPERATOR = "ROLE_ARN_OF_THE_OPERATOR"


def write_statements(
    scope: Scope, policy: Policy, allowing: Callable[[Scope, AwsConnection], Iterator[Json]]
) -> None:
    if (aws := scope.route.aws) is None:
        policy.notes.append("A policy needs the account and region. Give the Backend an aws block.")
        return
    statements = [s for s in allowing(scope, aws) if s["Resource"]]
    if scope.has_ecr:
        statements.append(_allow("LogInToEcr", ["ecr:GetAuthorizationToken"], ["*"]))
        policy.notes.append("An ECR token can do all that the role can. Add what it may pull.")
    if not statements:
        policy.notes.append("The grants name no key yet, and IAM takes no empty policy.")
        return
    permissions = _document(statements)
    file = PolicyFile.of_json(f"{scope.name}.json", "What the tenant may read", permissions)
    policy.files.append(file)
    policy.notes.append("If a key of your own encrypts the secrets, also allow kms:Decrypt on it.")
    if any(map(is_arn, (*scope.prefixes, *scope.keys))):
        policy.notes.append("Another account must allow the role too, on its secret and its key.")
    if scope.find_prefixes:
        policy.notes.append(
            "IAM cannot confine a listing, so find reveals all names, but no value."
        )
    if len(canonical_json(permissions)) > _MOST_PERMISSIONS:
        policy.notes.append("This is more than IAM takes. Grant prefixes in place of single keys.")
    if scope.store and scope.store.identity.role:
        role = role_arn(aws, scope.store.identity.role)
        command = ["aws", "iam", "put-role-policy", "--role-name", role.rpartition("/")[2]]
        command += ["--policy-name", scope.name, "--policy-document", f"file://{file.name}"]
        policy.commands.append(join(command))
        _write_trust(scope, policy, role)


def _document(statements: list[Json]) -> Json:
    return {"Version": "2012-10-17", "Statement": statements}


def _allow(sid: str, actions: list[str], resources: list[str]) -> Json:
    return {"Sid": sid, "Effect": "Allow", "Action": actions, "Resource": resources}


def for_secrets(scope: Scope, aws: AwsConnection) -> Iterator[Json]:
    start = f"arn:{aws_partition(aws)}:secretsmanager:{aws.region}:{aws.account}:secret:"
    # An ARN ends in a dash and six random characters, so `pay-*` alone would take in `pay`.
    names = [
        *(f"{p}*" if is_arn(p) or p[-1:] in "/" else f"{p}*-??????" for p in scope.prefixes),
        *(f"{key}-??????" for key in scope.keys),
        *filter(is_arn, scope.keys),
    ]
    actions = ["secretsmanager:GetSecretValue", "secretsmanager:DescribeSecret"]
    yield _allow("Read", actions, [name if is_arn(name) else start + name for name in names])
    if scope.find_prefixes:
        # A batch returns only those secrets for which GetSecretValue is allowed too.
        actions = ["secretsmanager:ListSecrets", "secretsmanager:BatchGetSecretValue"]
        yield _allow("Find", actions, ["*"])


def for_parameters(scope: Scope, aws: AwsConnection) -> Iterator[Json]:
    def arn(name: str) -> str:
        start = f"arn:{aws_partition(aws)}:ssm:{aws.region}:{aws.account}:parameter"
        return name if is_arn(name) else f"{start}/{name.removeprefix('/')}"

    resources = [*(arn(f"{prefix}*") for prefix in scope.prefixes), *map(arn, scope.keys)]
    yield _allow("Read", ["ssm:GetParameter", "ssm:ListTagsForResource"], resources)
    if scope.find_prefixes:
        paths = [name for p in scope.find_prefixes for name in (p.removesuffix("/"), f"{p}*")]
        yield _allow("FindByName", ["ssm:GetParametersByPath"], [arn(p) for p in paths if p])
        yield _allow("FindByTags", ["ssm:DescribeParameters"], ["*"])


def _write_trust(scope: Scope, policy: Policy, role: str) -> None:
    found = (statement for holder in scope.holders() for statement in _trusted(holder, role))
    trust = _document(list({canonical_json(statement): statement for statement in found}.values()))
    file = PolicyFile.of_json(f"{scope.name}.trust.json", "Who may take the role", trust)
    policy.files.append(file)
    command = ["aws", "iam", "update-assume-role-policy", "--role-name", role.rpartition("/")[2]]
    policy.commands.append(join([*command, "--policy-document", f"file://{file.name}"]))
    for placeholder, field in ((_NO_ISSUER, "oidcIssuers"), (_NO_OPERATOR, "operatorRole")):
        if placeholder in file.content:
            note = f"Replace {placeholder}..., or set store.managed.{field} in the Backend."
            policy.notes.append(note)
    if len(canonical_json(trust)) > _MOST_TRUST:
        policy.notes.append(
            "The trust policy is longer than IAM's default quota. Have that raised."
        )


def _trusted(holder: Holder, role: str) -> Iterator[Json]:
    identity, managed = holder.store.identity, holder.store.managed
    if not identity.service_account:
        condition = {"StringEquals": {"sts:ExternalId": identity.external_id}}
        yield {
            "Effect": "Allow",
            "Principal": {"AWS": managed.operator_role or _NO_OPERATOR},
            # Under EKS Pod Identity the operator's session has tags, which pass on to this role.
            "Action": ["sts:AssumeRole", "sts:TagSession"],
        } | ({"Condition": condition} if identity.external_id else {})
        return
    subjects = [f"system:serviceaccount:{n}:{identity.service_account}" for n in holder.namespaces]
    account = role.partition(":role/")[0]
    for cluster in holder.clusters or ["CLUSTER"]:
        issuer = managed.oidc_issuers.get(cluster, _NO_ISSUER + cluster).removeprefix("https://")
        yield {
            "Effect": "Allow",
            "Principal": {"Federated": f"{account}:oidc-provider/{issuer}"},
            "Action": "sts:AssumeRoleWithWebIdentity",
            "Condition": {
                "StringEquals": {f"{issuer}:aud": "sts.amazonaws.com"},
                "StringLike": {f"{issuer}:sub": subjects},
            },
        }
