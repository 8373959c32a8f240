import yaml

from portal.convert.batch import convert
from portal.convert.target import Target


def external_secret(name="db", namespace="payments", *, version="v1", metadata=None, **spec):
    defaults = {
        "secretStoreRef": {"kind": "ClusterSecretStore", "name": "vault"},
        "data": [entry("payments/dev/db")],
    }
    return {
        "apiVersion": f"external-secrets.io/{version}",
        "kind": "ExternalSecret",
        "metadata": {"name": name, "namespace": namespace, **(metadata or {})},
        "spec": defaults | spec,
    }


def entry(key, secret_key="password", **reference):
    return {"secretKey": secret_key, "remoteRef": {"key": key, "property": "password", **reference}}


def converted(*documents, file="input.yaml", **options):
    """Documents are text or bytes as they are, or plain data."""
    is_raw = isinstance(documents[0], str | bytes)
    source = documents[0] if is_raw else yaml.dump_all(documents, sort_keys=False)
    return convert([(file, source)], Target("payments", "vault", "dev", **options))


def spec_of(*documents, **options):
    """Return the one mapping's spec, less its backend and destinations."""
    conversion = converted(*documents, **options)
    assert conversion.problems == []
    (document,) = conversion.documents
    spec = document.normalised()["spec"]
    return {name: value for name, value in spec.items() if name not in ("backend", "destinations")}


def reasons(*documents, **options):
    return [(p.field, p.code) for p in converted(*documents, **options).problems]


def everything_said(conversion):
    said = (*conversion.problems, *conversion.notes, *conversion.replacements)
    return "\n".join([conversion.yaml, conversion.summary, *map(str, said)])
