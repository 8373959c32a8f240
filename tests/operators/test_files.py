"""The Terraform file, the install commands, and the command that prints them."""

import base64
import json
import re
import subprocess
import sys

import pytest
import yaml

from portal.cli.main import main
from syncapp.sandbox.programs import find_program
from tests.operators.support import EVERYTHING, THE_REST, installation, profile
from tests.support import documents

AWKWARD = ["${file(1)}", "%{ if true }", "$${a} %%{b} $$${c}", "a\nYAML\n]", 'e\u0301 "\\ $', "😀"]
WITH_TEXT = {"podAnnotations": {f"n{index}": text for index, text in enumerate(AWKWARD)}}


def tofu(folder, *arguments, **options):
    command = [find_program("tofu"), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_terraform_file_is_formatted(tmp_path):
    for index, spec in enumerate(({}, {"createNamespace": False}, EVERYTHING, THE_REST, WITH_TEXT)):
        (tmp_path / f"{index}.tf").write_text(installation(**spec).terraform)
    tofu(tmp_path, "fmt", "-check", "-diff")


def test_terraform_hands_helm_the_same_values(tmp_path):
    made = installation(**WITH_TEXT)
    argument = re.search(r"(?ms)^  values = .*?^  \]$", made.terraform)[0]
    (tmp_path / "main.tf").write_text(f"locals {{\n{argument}\n}}\n")
    handed = base64.b64decode(
        json.loads(tofu(tmp_path, "console", input="base64encode(local.values[0])"))
    )
    assert handed.decode() == made.releases[0].values_yaml
    assert yaml.safe_load(handed)["podAnnotations"] == WITH_TEXT["podAnnotations"]


def commands_run(**spec):
    """Let a shell read the commands, with functions in place of the two programs."""
    stubs = 'kubectl() { echo "kubectl $*" >&2; }; helm() { echo "helm $*" >&2; }\n'
    script = stubs + installation(**spec).commands
    done = subprocess.run(["/bin/sh", "-c", script], capture_output=True, text=True, check=True)
    return done.stderr.splitlines()


def test_the_commands_prepare_the_namespace_and_install_both_charts():
    *creation, label, eso, reloader = commands_run(**EVERYTHING)
    assert "kubectl create namespace operators --dry-run=client -o yaml" in creation
    assert label == "kubectl label namespace operators istio-injection=enabled --overwrite"
    assert eso == (
        "helm upgrade --install main --namespace operators "
        "oci://registry.example/charts/external-secrets --version 2.7.0 "
        "--values external-secrets.yaml --wait"
    )
    assert "reloader --repo https://charts.example/stakater --version 2.2.14" in reloader
    assert [line.split()[0] for line in commands_run(createNamespace=False)] == ["helm"]


def test_the_command_reads_the_example_without_django():
    file = documents.shared_file("example/operator-profile.yaml")
    code = "import sys, portal.cli.main as m; m.main(); sys.exit('django' in sys.modules)"
    command = [sys.executable, "-c", code, "operator-values", file, "--chart", "external-secrets"]
    values = yaml.safe_load(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (values["controllerClass"], values["installCRDs"]) == ("payments", False)


def test_the_command_picks_a_profile_from_among_other_documents(tmp_path, capsys):
    file = tmp_path / "platform.yaml"
    file.write_text(yaml.safe_dump_all([documents.tenant(), profile(), profile("b", **THE_REST)]))
    main(["operator-values", str(file), "--terraform", "--profile", "main"])
    assert capsys.readouterr().out == installation().terraform
    with pytest.raises(SystemExit, match="holds main, b"):
        main(["operator-values", str(file), "--commands"])
    with pytest.raises(SystemExit, match="has no Reloader"):
        main(["operator-values", str(file), "--chart", "reloader", "--profile", "main"])
    with pytest.raises(SystemExit, match="cannot read"):
        main(["operator-values", str(tmp_path / "missing"), "--commands"])
