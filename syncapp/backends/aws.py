"""AWS Secrets Manager and Parameter Store."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

import boto3
from botocore import exceptions
from botocore.config import Config

from portal.documents.platform import Route
from portal.documents.platform.catalogue import Login
from portal.providers.aws.connection import AwsConnection
from syncapp.backends import http
from syncapp.backends.provider import (
    RETRIES,
    TIMEOUT_SECONDS,
    BackendError,
    Details,
    Listed,
    Session,
)

if TYPE_CHECKING:
    from mypy_boto3_secretsmanager import SecretsManagerClient
    from mypy_boto3_ssm import SSMClient

# The adaptive mode slows down when throttled: the account's quota also serves its workloads.
_CONFIG = Config(
    connect_timeout=TIMEOUT_SECONDS,
    read_timeout=TIMEOUT_SECONDS,
    retries={"mode": "adaptive", "max_attempts": RETRIES},
)
_CODES = {
    "AccessDeniedException": "access-denied",
    "ThrottlingException": "throttled",
    "Throttling": "throttled",
    "UnrecognizedClientException": "credential-refused",
    "InvalidSignatureException": "credential-refused",
    "ExpiredTokenException": "credential-refused",
}


@contextmanager
def connect(route: Route, login: Login, credential: str) -> Iterator[Session]:
    assert route.aws is not None  # noqa: S101
    try:
        session = _log_in(route.aws, login)
        if route.provider == "aws-secrets-manager":
            with closing(session.client("secretsmanager", config=_CONFIG)) as manager:
                yield Session(partial(_secrets, manager))
        else:
            with closing(session.client("ssm", config=_CONFIG)) as store:
                yield Session(partial(_parameters, store))
    except (exceptions.ClientError, exceptions.BotoCoreError) as error:
        raise BackendError(_cause(error)) from None


def _cause(error: Exception) -> str:
    match error:
        case exceptions.ClientError(response=answer):
            status = answer.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
            cause = _CODES.get(
                answer.get("Error", {}).get("Code", ""), http.cause_of_status(status)
            )
            is_log_in = error.operation_name in ("AssumeRole", "GetCallerIdentity")
            return "credential-refused" if is_log_in and cause == "access-denied" else cause
        case exceptions.NoCredentialsError() | exceptions.CredentialRetrievalError():
            return "credential-missing"
        case exceptions.ConnectTimeoutError() | exceptions.ReadTimeoutError():
            return "timeout"
        case exceptions.SSLError():
            return "certificate-untrusted"
    return "connection-failed"


def _log_in(aws: AwsConnection, login: Login) -> boto3.Session:
    """Another account's keys would pass for this one's, so the identity is checked first."""
    session = boto3.Session(region_name=aws.region)
    with closing(session.client("sts", config=_CONFIG)) as sts:
        if not login.role:
            _expect_account(aws, sts.get_caller_identity()["Arn"])
            return session
        role = login.role
        if not role.startswith("arn:"):
            role = f"arn:{sts.meta.partition}:iam::{aws.account}:role/{role}"
        _expect_account(aws, role)
        assume = partial(sts.assume_role, RoleArn=role, RoleSessionName="secret-portal")
        keys = (assume(ExternalId=login.external_id) if login.external_id else assume())[
            "Credentials"
        ]
    return boto3.Session(
        keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"], aws.region
    )


def _expect_account(aws: AwsConnection, arn: str) -> None:
    if arn.split(":")[4:5] != [aws.account]:
        raise BackendError("wrong-account")


def _secrets(client: "SecretsManagerClient") -> Iterator[Listed]:
    pages = client.get_paginator("list_secrets").paginate(
        IncludePlannedDeletion=True, PaginationConfig={"PageSize": 100}
    )
    for page in pages:
        for secret in page["SecretList"]:
            stages = secret.get("SecretVersionsToStages") or {}
            version = next((name for name in stages if "AWSCURRENT" in stages[name]), "")
            changed_at = secret.get("LastChangedDate") or secret.get("CreatedDate")
            details = Details(version, version, changed_at, bool(secret.get("DeletedDate")))
            yield Listed(secret["Name"], details)


def _parameters(client: "SSMClient") -> Iterator[Listed]:
    pages = client.get_paginator("describe_parameters").paginate(PaginationConfig={"PageSize": 50})
    for page in pages:
        for parameter in page["Parameters"]:
            version, changed_at = str(parameter["Version"]), parameter["LastModifiedDate"]
            edition = f"{version} {changed_at.timestamp()}"
            yield Listed(parameter["Name"], Details(version, edition, changed_at))
