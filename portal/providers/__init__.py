"""One object for each kind of secret manager. Plain Python, with no Django and no I/O."""

from portal.providers.aws import AwsParameterStore, AwsSecretsManager
from portal.providers.azure import AzureKeyVault
from portal.providers.base import Provider
from portal.providers.gcp import GcpSecretManager
from portal.providers.ibm import IbmSecretsManager
from portal.providers.other import Other
from portal.providers.vault import Vault

PROVIDERS: dict[str, Provider] = {
    provider.name: provider
    for provider in (
        Vault(),
        AwsSecretsManager(),
        AwsParameterStore(),
        IbmSecretsManager(),
        GcpSecretManager(),
        AzureKeyVault(),
        Other(),
    )
}
