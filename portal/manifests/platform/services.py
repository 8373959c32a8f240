"""Where a secret manager is."""

from typing import Annotated, Literal

from portal.manifests.fields import (
    Schema,
    Trimmed,
    Url,
    matching,
)
from portal.manifests.platform.base import CaData

Provider = Literal[
    "vault",
    "aws-secrets-manager",
    "aws-parameter-store",
    "ibm-secrets-manager",
    "gcp-secret-manager",
    "azure-key-vault",
    "other",
]


class VaultConnection(Schema):
    server: Url
    mount: Annotated[
        Trimmed,
        matching(
            r"(?!.*/data$)[A-Za-z0-9_][-A-Za-z0-9_.]*(?:/[A-Za-z0-9_][-A-Za-z0-9_.]*)*",
            "Give the mount's path, such as 'secret', with no slash at either end and no /data.",
        ),
    ]
    version: Literal["v1", "v2"] | None = None
    namespace: (
        Annotated[
            Trimmed,
            matching(
                r"[-A-Za-z0-9_]+(?:/[-A-Za-z0-9_]+)*",
                "Give the namespace's path, such as 'admin/team', with no slash at either end.",
            ),
        ]
        | None
    ) = None
    ca_data: CaData | None = None


class AwsConnection(Schema):
    region: Annotated[
        Trimmed, matching(r"[a-z]{2,4}(?:-[a-z]+)+-\d", "Give a region, such as eu-west-1.")
    ]
    account: Annotated[Trimmed, matching(r"\d{12}", "Give the account's 12 digits, in quotes.")]


class IbmConnection(Schema):
    service_url: Url
    iam_endpoint: Url | None = None
