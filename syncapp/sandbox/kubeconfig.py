"""Reading and writing kubeconfig files."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from portal.documents.canonical import Json
from syncapp.sandbox.api import AdminApi, trusting
from syncapp.sandbox.errors import SandboxError
from syncapp.sandbox.host import write_private

# Paths in a kubeconfig are relative to the file, so a copy elsewhere needs them absolute.
_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True, repr=False)
class Context:
    """The `cluster` and `user` blocks of one kubeconfig context."""

    cluster: Json
    user: Json


@dataclass(frozen=True)
class Connection:
    server: str
    ca_pem: str
    api: AdminApi


def write(path: Path, contexts: Mapping[str, Context]) -> Path:
    """Write the contexts with mode 0600. The first is the current one."""
    return write_private(path, yaml.safe_dump(_document(contexts), sort_keys=False))


def read_current_context(path: Path) -> Context:
    try:
        document = yaml.safe_load(path.read_text())
        context = _entry(document, "context", document["current-context"])
        cluster = _entry(document, "cluster", context["cluster"])
        user = _entry(document, "user", context["user"])
    except OSError as error:
        raise SandboxError(f"Cannot read the kubeconfig {path}: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError, KeyError, TypeError):
        # A parser's message can quote the file, which holds credentials.
        raise SandboxError(
            f"{path} is not a kubeconfig with a current context that names a cluster and a user."
        ) from None
    return Context(_with_absolute_paths(cluster, path), _with_absolute_paths(user, path))


def connect(context: Context) -> Connection:
    """Connect as kubectl would, which runs the context's `exec` plugin if it has one."""
    # Imported late: it is slow to load, and a sandbox's own clusters do not need it.
    from kubernetes import client, config

    settings: Any = client.Configuration()
    try:
        config.load_kube_config_from_dict(  # type: ignore[no-untyped-call]
            _document({"current": context}), client_configuration=settings
        )
    except config.ConfigException as error:
        raise SandboxError(f"The kubeconfig cannot be used: {error}") from None
    if not settings.ssl_ca_cert:
        raise SandboxError(
            "The kubeconfig names no certificate authority, and the portal always verifies TLS. "
            "Add certificate-authority-data to its cluster."
        )
    ca_pem = Path(settings.ssl_ca_cert).read_text()
    tls = trusting(ca_pem)
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file)

    def authorization() -> str | None:
        value: str | None = settings.auth_settings().get("BearerToken", {}).get("value")
        return value

    return Connection(settings.host, ca_pem, AdminApi(settings.host, tls, authorization))


def _document(contexts: Mapping[str, Context]) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": next(iter(contexts), ""),
        "contexts": [{"name": n, "context": {"cluster": n, "user": n}} for n in contexts],
        "clusters": [{"name": n, "cluster": c.cluster} for n, c in contexts.items()],
        "users": [{"name": n, "user": c.user} for n, c in contexts.items()],
    }


def _entry(document: Json, section: str, name: str) -> Json:
    by_name = {entry["name"]: entry[section] for entry in document[f"{section}s"]}
    return dict(by_name[name])


def _with_absolute_paths(block: Json, kubeconfig: Path) -> Json:
    folder = kubeconfig.absolute().parent
    return block | {
        field: os.fspath(folder / block[field]) for field in _PATH_FIELDS if block.get(field)
    }
