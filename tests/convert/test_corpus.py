"""Public manifests, each held to what a real API server makes of its original.

`pytest -s` prints the counts that docs/import.md reports.
"""

import json
import re
from collections import Counter

import pytest
import yaml

from portal.convert.batch import convert
from portal.convert.target import Target
from portal.documents.places import Place
from portal.documents.platform import Route
from portal.documents.rendering import render_spec
from portal.documents.specs import essence
from tests.support.documents import shared_file

TARGET = Target("payments", "backend", "dev", namespace="payments")
STORE = {"kind": "ClusterSecretStore", "name": "store"}
# Read from the manifest's text, and not from the converter's verdict.
NOT_CONCRETE = re.compile(r"<[A-Z_]+>|\$\{[A-Z_]+\}|\{\{ `|\.Values\.")
OUTSIDE_POLICY = re.compile(
    r'"(generatorRef|templateFrom|transform|merge|namespaceSelector)":'
    r'|"find": \{(?![^{]*"path")|"(labels|annotations)": \{[^}]*\{\{'
)


def files(folder):
    return sorted(shared_file(f"corpus/{folder}").iterdir())


def objects():
    """Yield each ExternalSecret with the stores of its file."""
    for file in files("eso"):
        documents = [d for d in yaml.safe_load_all(file.read_bytes()) if isinstance(d, dict)]
        stores = [d for d in documents if d.get("kind", "").endswith("SecretStore")]
        yield from ((d, stores) for d in documents if d.get("kind", "").endswith("ExternalSecret"))


def class_of(manifest):
    spec = manifest["spec"]
    text = json.dumps([manifest["metadata"].get(n) for n in ("name", "namespace")] + [spec])
    if NOT_CONCRETE.search(text):
        return "placeholders"
    if OUTSIDE_POLICY.search(text):
        return "outside policy"
    return "allowed" if "secretStoreRef" in spec else "patch or fragment"


def vault_of(manifest, stores):
    name = manifest["spec"]["secretStoreRef"]["name"]
    providers = (s["spec"]["provider"] for s in stores if s["metadata"]["name"] == name)
    return next(providers, {}).get("vault")


def as_v1(manifest):
    """Respell the original, without the converter's help."""
    spec = manifest["spec"] | {"secretStoreRef": STORE}
    if manifest["apiVersion"].endswith("v1alpha1"):
        spec["dataFrom"] = [{"extract": source} for source in spec.get("dataFrom", [])]
        text = json.dumps(spec).replace(" | toString", "").replace("base64decode", "b64dec")
        spec = json.loads(text)
    target = spec["target"] = {"name": manifest["metadata"]["name"]} | spec.get("target", {})
    copied = {
        n: manifest["metadata"][n] for n in ("labels", "annotations") if n in manifest["metadata"]
    }
    if copied.get("labels", {}).get("app.kubernetes.io/managed-by") == "Helm":
        del copied["labels"]["app.kubernetes.io/managed-by"]
    target.setdefault("template", {"metadata": copied})
    return spec


def stored_meaning(cluster, namespace, spec, vault):
    manifest = {
        "apiVersion": "external-secrets.io/v1",
        "kind": "ExternalSecret",
        "metadata": {"name": "tried"},
        "spec": spec,
    }
    path = f"{cluster.external_secret_path(namespace)}?dryRun=All&fieldValidation=Strict"
    stored = cluster.api.request("POST", path, manifest)["spec"]
    for entry in (*stored.get("data", ()), *stored.get("dataFrom", ())) if vault else ():
        reference = entry.get("remoteRef") or entry["extract"]
        rest = re.sub(f"^{vault['path']}/(data/)?|^/", "", reference["key"])
        reference["key"] = f"{vault['path']}/data/{rest}"  # What ESO asks Vault for.
    for entry in stored.get("data", ()):
        entry["remoteRef"] = {name: value for name, value in entry["remoteRef"].items() if value}
    return essence(stored)


def test_external_secrets_convert_to_what_they_were(live_cluster, namespace):
    counts = Counter()
    for manifest, stores in objects():
        conversion = convert([("file", json.dumps([manifest, *stores], default=str))], TARGET)
        outcome = conversion.problems[0].code if conversion.problems else "converted"
        counts[class_of(manifest), outcome] += 1
        for document in conversion.documents:
            vault = vault_of(manifest, stores)
            connection = vault and {"server": "https://vault.example", "mount": vault["path"]}
            route = Route(provider="vault" if vault else "other", vault=connection, store=STORE)
            rendered = render_spec(document, route, Place("dev", "dev-1", namespace))
            original = stored_meaning(live_cluster, namespace, as_v1(manifest), vault)
            assert stored_meaning(live_cluster, namespace, rendered, vault) == original
    print(*(f"\n{count:4} {kind}: {outcome}" for (kind, outcome), count in sorted(counts.items())))
    allowed = sum(count for (kind, _), count in counts.items() if kind == "allowed")
    assert counts["allowed", "converted"] >= 0.9 * allowed > 50
    assert not any(outcome == "converted" for kind, outcome in counts if kind != "allowed")


@pytest.mark.parametrize("folder", ["eso", "kes", "vals", "unrendered"])
def test_whatever_does_not_convert_has_a_reason(folder):
    totals, codes = Counter(), Counter()
    for file in files(folder):
        conversion = convert([(file.name, file.read_bytes())], TARGET)
        totals.update(files=1, converted=conversion.converted, refused=conversion.refused)
        codes.update(problem.code for problem in conversion.problems)
        assert len(conversion.problems) >= conversion.refused
        assert conversion.documents or conversion.problems
        if folder == "unrendered":
            assert {problem.code for problem in conversion.problems} == {"unrendered-template"}
    print(f"\n{folder}: {dict(totals)} {dict(codes)}")
