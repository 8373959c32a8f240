"""Generated policies, applied to a real Vault with its own command, and to moto."""

import json
import os
import secrets
import shlex
import subprocess
from fnmatch import fnmatchcase

import boto3
import hvac
import pytest
from botocore.exceptions import ClientError
from moto import mock_aws
from moto.core import enable_iam_authentication

from portal.stores.queries import policies_for
from syncapp.sandbox.programs import find_program
from tests.stores.support import (
    IBM_INSTANCE,
    READER,
    grant,
    managed_aws,
    managed_ibm,
    managed_vault,
    payments,
)
from tests.support import documents

ISSUER = "oidc.eks.eu-west-1.amazonaws.com/id/DEV"


def policy_of(portal, backend, *grants, environment="dev", **tenant):
    portal.apply("admin", backend, payments(*grants, **tenant))
    name = backend["metadata"]["name"]
    (policy,) = policies_for(portal.actor("auditor"), "payments", name, environment)
    return policy


def files_of(policy):
    return [json.loads(file.content) for file in policy.files if file.name.endswith(".json")]


def run_commands(policy, folder, **environment):
    for file in policy.files:
        (folder / file.name).write_text(file.content)
    return "".join(
        subprocess.run(
            shlex.split(command),
            cwd=folder,
            env=environment,
            check=True,
            capture_output=True,
            text=True,
        ).stdout
        for command in policy.commands
    )


def is_allowed(call, *arguments):
    try:
        call(*arguments)
    except hvac.exceptions.Forbidden:
        return False
    return True


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_in_vault_a_tenant_reads_its_own_keys_and_no_other(portal, sandbox, tmp_path, version):
    vault, mount = sandbox.vault, f"kv-{secrets.token_hex(4)}"
    vault.request("POST", f"sys/mounts/{mount}", {"type": "kv", "options": {"version": version[1]}})
    vault.request("POST", f"sys/auth/{mount}", {"type": "kubernetes"})
    portal.commit(documents.mapping(namespace="payments-api"))
    connection = {"server": vault.url, "mount": mount, "version": version}
    policy = policy_of(
        portal,
        managed_vault(managed={"authMount": mount}, vault=connection),
        grant(allowFind=True),
        grant(prefixes=["by/${namespace}/", "payments/dev/inner/", "a/+/"], keys=["common/ca"]),
    )
    path = os.pathsep.join([str(find_program("vault").parent), os.defpath])
    address = {"VAULT_ADDR": vault.url, "VAULT_TOKEN": vault.token, "HOME": str(tmp_path)}
    run_commands(policy, tmp_path, PATH=path, **address)

    role = vault.request("GET", f"auth/{mount}/role/payments-dev")["data"]
    assert role["bound_service_account_names"] == ["secret-reader"]
    assert role["bound_service_account_namespaces"] == ["payments", "payments-*"]
    answer = vault.request("POST", "auth/token/create", {"policies": role["token_policies"]})
    client = hvac.Client(vault.url, answer["auth"]["client_token"])
    data, listing = (f"{mount}/data", f"{mount}/metadata") if version == "v2" else (mount, mount)
    own = ["payments/dev/db", "payments/dev/a/b", "by/payments-api/db", "common/ca"]
    others = ["payments/prod/db", "payments/dev-2/db", "payments/dev", "search/dev/db", "a/b/c"]
    others += ["by/payments-unused/db", "by/search/db", "common/ca-key", "common/ca/key"]
    for key in (*own, *others):
        vault.request("POST", f"{data}/{key}", {"data": {"value": key}})
    assert [key for key in (*own, *others) if is_allowed(client.read, f"{data}/{key}")] == own
    assert "payments/dev/db" in str(client.read(f"{data}/payments/dev/db")["data"])
    folders = ["payments/dev/", "payments/dev/inner/", "", "payments/", "by/payments-api/"]
    assert [f for f in folders if is_allowed(client.list, f"{listing}/{f}")] == folders[:2]
    assert not is_allowed(client.write_data, f"{data}/payments/dev/db")
    assert not is_allowed(client.delete, f"{data}/payments/dev/db")


def test_a_role_that_two_environments_share_has_one_definition(portal):
    shared = grant(identity=READER | {"role": "payments"})
    dev, prod = (policy_of(portal, managed_vault(), shared, environment=e) for e in ("dev", "prod"))
    assert files_of(dev) == files_of(prod)
    assert files_of(dev)[0]["token_policies"] == ["payments.vault.dev", "payments.vault.prod"]
    assert any("serves dev and prod" in note for note in dev.notes)


def test_a_role_is_written_at_each_clusters_mount(portal):
    backend = managed_vault(managed={"authMount": "k8s-${cluster}"})
    commands = policy_of(portal, backend, environment="prod").commands
    assert [command.split()[2] for command in commands[1:]] == [
        "auth/k8s-prod-eu-1/role/payments-prod",
        "auth/k8s-prod-us-1/role/payments-prod",
    ]


def test_a_pattern_that_would_admit_kube_system_is_written_out(portal):
    portal.commit(documents.mapping(namespace="payments-api"))
    policy = policy_of(
        portal,
        managed_vault(),
        namespaces=[{"environment": "dev", "names": ["k*", "payments-api"]}],
    )
    assert files_of(policy)[0]["bound_service_account_namespaces"] == ["payments-api"]


@pytest.fixture
def aws():
    """A client of moto, which answers in this process."""
    with mock_aws():
        yield lambda service, **keys: boto3.Session(region_name="eu-west-1", **keys).client(service)


def create_role(aws, policy, on_anything=False):
    permissions, trust = (file.content for file in policy.files)
    if on_anything:  # moto denies every resource that is not *, so it can judge actions only.
        document = json.loads(permissions)
        statements = [statement | {"Resource": "*"} for statement in document["Statement"]]
        permissions = json.dumps(document | {"Statement": statements})
    role = aws("iam").create_role(RoleName="payments-dev", AssumeRolePolicyDocument=trust)["Role"]
    aws("iam").put_role_policy(RoleName="payments-dev", PolicyName="a", PolicyDocument=permissions)
    return role["Arn"]


def reached(policy, arns):
    """moto enforces actions and not resources, so these are matched here as IAM describes."""
    patterns = files_of(policy)[0]["Statement"][0]["Resource"]
    return [name for name, arn in arns.items() if any(fnmatchcase(arn, p) for p in patterns)]


def test_an_iam_policy_names_the_tenants_secrets_and_no_other(portal, aws):
    policy = policy_of(portal, managed_aws(), grant("aws", keys=["common/ca"]))
    create_role(aws, policy)
    names = [
        "payments/dev/db",
        "common/ca",
        "payments/dev-2/db",
        "payments/prod/db",
        "common/ca-key",
    ]
    client = aws("secretsmanager")
    arns = {name: client.create_secret(Name=name, SecretString="x")["ARN"] for name in names}
    assert reached(policy, arns) == names[:2]


def test_an_iam_policy_names_the_tenants_parameters_and_no_other(portal, aws):
    granted = grant("aws", prefixes=["/payments/dev/"], keys=["flat"], allowFind=True)
    policy = policy_of(portal, managed_aws(provider="aws-parameter-store"), granted)
    create_role(aws, policy)
    names, client = ["/payments/dev/db", "flat", "/payments/dev-2/db", "flatter"], aws("ssm")
    for name in names:
        client.put_parameter(Name=name, Value="x", Type="SecureString")
    arns = {name: client.get_parameter(Name=name)["Parameter"]["ARN"] for name in names}
    assert reached(policy, arns) == names[:2]


@pytest.mark.parametrize("allow_find", [False, True])
def test_an_assumed_role_reads_and_never_writes(portal, aws, allow_find):
    backend = managed_aws(managed={"operatorRole": "arn:aws:iam::123456789012:role/eso"})
    identity = {"role": "payments-${environment}", "externalId": "id-1"}
    policy = policy_of(
        portal, backend, grant("aws", identity, prefixes=["*"], allowFind=allow_find)
    )
    assert files_of(policy)[1]["Statement"] == [
        {
            "Effect": "Allow",
            "Principal": {"AWS": "arn:aws:iam::123456789012:role/eso"},
            "Action": ["sts:AssumeRole", "sts:TagSession"],
            "Condition": {"StringEquals": {"sts:ExternalId": "id-1"}},
        }
    ]
    aws("secretsmanager").create_secret(Name="db", SecretString="x")
    arn = create_role(aws, policy, on_anything=True)
    role = {"RoleArn": arn, "RoleSessionName": "eso", "ExternalId": "id-1"}
    keys = aws("sts").assume_role(**role)["Credentials"]
    client = aws(
        "secretsmanager",
        aws_access_key_id=keys["AccessKeyId"],
        aws_secret_access_key=keys["SecretAccessKey"],
        aws_session_token=keys["SessionToken"],
    )

    def may(action, **arguments):
        try:
            getattr(client, action)(**arguments)
        except ClientError as error:
            return error.response["ResponseMetadata"]["HTTPStatusCode"] != 403
        return True

    with enable_iam_authentication():
        assert may("get_secret_value", SecretId="db")
        assert may("list_secrets") == allow_find
        assert not may("put_secret_value", SecretId="db", SecretString="y")
        assert not may("delete_secret", SecretId="db")


def test_irsa_trusts_the_tenants_account_in_its_own_namespaces(portal):
    backend = managed_aws(managed={"oidcIssuers": {"dev-1": f"https://{ISSUER}"}})
    (statement,) = files_of(policy_of(portal, backend, grant("aws")))[1]["Statement"]
    assert statement["Principal"] == {
        "Federated": f"arn:aws:iam::123456789012:oidc-provider/{ISSUER}"
    }
    subjects = [f"system:serviceaccount:{n}:secret-reader" for n in ("payments", "payments-*")]
    assert statement["Condition"] == {
        "StringEquals": {f"{ISSUER}:aud": "sts.amazonaws.com"},
        "StringLike": {f"{ISSUER}:sub": subjects},
    }
    without_issuers = policy_of(portal, backend, grant("aws"), environment="prod")
    assert len(files_of(without_issuers)[1]["Statement"]) == 2
    assert any("oidcIssuers" in note for note in without_issuers.notes)


def test_ibms_script_grants_each_group_and_asks_for_its_id(portal, tmp_path):
    identity = {"trustedProfile": "Payments ${environment}"}
    granted = grant("ibm", identity, prefixes=["payments-${environment}/"], keys=["default/kv/ca"])
    policy = policy_of(portal, managed_ibm(), granted)
    assert any("whole secret groups" in note for note in policy.notes)
    (tmp_path / "ibmcloud").write_text('#!/bin/sh\nprintf "%s|" "$@"; echo\n')
    (tmp_path / "ibmcloud").chmod(0o700)
    path = f"{tmp_path}{os.pathsep}{os.defpath}"
    start = "iam|trusted-profile-policy-create|Payments dev|--roles|SecretsReader|--service-name|"
    start += f"secrets-manager|--service-instance|{IBM_INSTANCE}|--resource-type|secret-group|"
    assert run_commands(policy, tmp_path, PATH=path, GROUP_ID_2="its-id").splitlines() == [
        f"{start}--resource|default|",
        f"{start}--resource|its-id|",
    ]
    with pytest.raises(subprocess.CalledProcessError) as stopped:
        run_commands(policy, tmp_path, PATH=path)
    assert "GROUP_ID_2: the id of the secret group payments-dev" in stopped.value.stderr


def test_an_existing_store_gets_the_permissions_and_no_role(portal):
    policy = policy_of(portal, documents.backend(), grant(identity=None))
    assert [file.name for file in policy.files] == ["payments.vault.dev.hcl"]
    assert any("existing" in note for note in policy.notes)
