import os
import re
import shutil
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from portal.operations.metrics import exposition
from tests.deploy.image import DEPLOY, run

RULES = DEPLOY / "alerts.yaml"
CASES = Path(__file__).with_name("alert_cases.yaml")


def test_promtool_accepts_the_rules_and_each_fires_when_it_should():
    if not shutil.which("promtool"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("promtool is not on PATH.")
    run("promtool", "check", "rules", RULES)
    run("promtool", "test", "rules", CASES)

    [group] = yaml.safe_load(RULES.read_text())["groups"]
    fired = re.findall(r'ALERTS\{alertname="(\w+)"', CASES.read_text())
    assert set(fired) == {rule["alert"] for rule in group["rules"]}


def test_the_rules_name_only_series_that_the_portal_reports(db):
    families = text_string_to_metric_families(exposition().decode())
    reported = {name for f in families for name in (f.name, *(s.name for s in f.samples))}
    assert set(re.findall(r"secret_portal_\w+", RULES.read_text())) <= reported
