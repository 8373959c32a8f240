"""The catalogue against moto's server, which enforces the generated IAM policy."""

import json
import os

import boto3
import pytest
import requests
from botocore.exceptions import ClientError
from moto.server import ThreadedMotoServer

from portal.catalogue.policies import policies_for
from tests.catalogue.support import entries, refreshed, visit, warned
from tests.support import documents

ACCOUNT, REGION = "123456789012", "eu-west-1"


@pytest.fixture(scope="module")
def moto_url():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


class Account:
    def __init__(self, portal, url, monkeypatch):
        self.portal, self.url, self.monkeypatch = portal, url, monkeypatch
        self.enforce(False)
        requests.post(f"{url}/moto-api/reset", timeout=10).raise_for_status()
        self.iam, self.manager, self.ssm = map(self.client, ("iam", "secretsmanager", "ssm"))

    def client(self, service):
        return boto3.Session(region_name=REGION).client(service, endpoint_url=self.url)

    def enforce(self, on):
        free_calls, text = "0" if on else "inf", {"Content-Type": "text/plain"}
        url = f"{self.url}/moto-api/reset-auth"
        requests.post(url, free_calls, headers=text, timeout=10).raise_for_status()

    def register(self, provider, prefix="payments/", account=ACCOUNT, **login):
        aws, catalogue = {"region": REGION, "account": account}, {"login": login}
        backend = documents.backend(
            "aws", provider=provider, vault=None, aws=aws, catalogue=catalogue
        )
        tenant = documents.tenant(backends=[{"name": "aws", "prefixes": [prefix]}])
        self.portal.apply("admin", backend, tenant)
        return policies_for(self.portal.actor("admin"), "aws")[0].text

    def run_workers_with(self, policy):
        self.iam.create_user(UserName="worker")
        self.iam.put_user_policy(UserName="worker", PolicyName="portal", PolicyDocument=policy)
        key = self.iam.create_access_key(UserName="worker")["AccessKey"]
        self.monkeypatch.setenv("AWS_ACCESS_KEY_ID", key["AccessKeyId"])
        self.monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", key["SecretAccessKey"])

    def visit(self):
        self.enforce(True)
        found = visit("aws")
        self.enforce(False)
        return found.catalogue.error


@pytest.fixture
def aws(portal, moto_url, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": moto_url,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(name, value)
    account = Account(portal, moto_url, monkeypatch)
    yield account
    account.enforce(False)


def _policy(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


def _mapping(name, key, **reference):
    data = [{"secretKey": "value", "remoteRef": {"key": key, **reference}}]
    return documents.mapping(name, backend="aws", data=data)


def test_secrets_manager_is_listed_in_pages_and_only_a_new_value_refreshes(aws, portal):
    for number in range(105):
        aws.manager.create_secret(Name=f"payments/db-{number}", SecretString="first")
    aws.manager.delete_secret(SecretId="payments/db-9", RecoveryWindowInDays=7)
    aws.run_workers_with(aws.register("aws-secrets-manager", method="ambient"))
    portal.commit(_mapping("db", "payments/db-104"), _mapping("other", "payments/db-1"))
    assert aws.visit() == ""
    assert len(entries("aws")) == 105
    plan = portal.apply("payments-editor", _mapping("old", "payments/db-9"), dry_run=True)
    assert "scheduled for deletion" in warned(plan)["key-deleted"]

    changed_at = entries("aws")["payments/db-1"].changed_at
    aws.manager.update_secret(SecretId="payments/db-1", Description="Not a rotation")
    new = aws.manager.put_secret_value(SecretId="payments/db-104", SecretString="second")
    assert aws.visit() == ""
    assert refreshed() == ["db@dev-1"]
    assert entries("aws")["payments/db-104"].version == new["VersionId"]
    assert entries("aws")["payments/db-1"].changed_at == changed_at

    aws.enforce(True)
    with pytest.raises(ClientError, match="403|AccessDenied"):  # noqa: RUF043
        aws.client("secretsmanager").get_secret_value(SecretId="payments/db-1")


def test_parameter_store_is_listed_in_pages_and_a_pinned_version_is_left_alone(aws, portal):
    for number in range(55):
        aws.ssm.put_parameter(Name=f"/payments/db-{number}", Value="first", Type="SecureString")
    aws.run_workers_with(aws.register("aws-parameter-store", "/payments/", method="ambient"))
    key = "/payments/db-54"
    portal.commit(_mapping("db", key), _mapping("pinned", key, version="1"))
    assert aws.visit() == ""
    assert len(entries("aws")) == 55

    aws.ssm.put_parameter(Name=key, Value="second", Type="SecureString", Overwrite=True)
    assert aws.visit() == ""
    assert (refreshed(), entries("aws")[key].version) == (["db@dev-1"], "2")

    aws.enforce(True)
    with pytest.raises(ClientError, match="403|AccessDenied"):  # noqa: RUF043
        aws.client("ssm").get_parameter(Name=key)


def test_a_role_is_assumed_with_its_external_id(aws):
    aws.manager.create_secret(Name="payments/db", SecretString="first")
    login = {"method": "assume-role", "role": "catalogue"}
    policy = aws.register("aws-secrets-manager", **login, externalId="mistyped")
    trust = _policy(
        Action="sts:AssumeRole",
        Principal={"AWS": f"arn:aws:iam::{ACCOUNT}:user/worker"},
        Condition={"StringEquals": {"sts:ExternalId": "agreed"}},
    )
    aws.iam.create_role(RoleName="catalogue", AssumeRolePolicyDocument=trust)
    aws.iam.put_role_policy(RoleName="catalogue", PolicyName="portal", PolicyDocument=policy)
    aws.run_workers_with(_policy(Action="sts:AssumeRole", Resource="*"))
    assert aws.visit() == "credential-refused"

    aws.register("aws-secrets-manager", **login, externalId="agreed")
    assert aws.visit() == ""
    assert list(entries("aws")) == ["payments/db"]

    aws.register("aws-secrets-manager", method="ambient")
    assert aws.visit() == "access-denied"
    assert list(entries("aws")) == ["payments/db"]


def test_another_accounts_keys_do_not_pass_for_the_backends(aws):
    aws.manager.create_secret(Name="payments/db", SecretString="first")
    policy = aws.register("aws-secrets-manager", account="999999999999", method="ambient")
    aws.run_workers_with(policy)
    assert aws.visit() == "wrong-account"
    assert not entries("aws")
