"""A program that was written against 0.2.0 still runs, and is told where each name has gone."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def test_a_name_of_a_package_that_is_gone():
    with pytest.warns(DeprecationWarning, match="has moved to portal.documents.fields:Ref"):
        from portal.manifests.fields import Ref
    assert str(Ref("Mapping", "db", "payments")) == "Mapping payments/db"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_functions_that_became_a_providers_methods():
    from portal.manifests import keys
    from portal.manifests.problems import Violation

    assert keys.comparable("azure-key-vault", "secret/DB") == "db"
    assert keys.Place("dev", "dev-1", "pay").expand("${cluster}") == "dev-1"
    with pytest.raises(Violation):
        keys.check_key("vault", "a/../b")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_engine_takes_a_row_and_its_former_keywords():
    from syncapp.reconcile.deciding import decide
    from syncapp.reconcile.situation import Situation

    from portal.mappings.models import Delivery

    delivery = Delivery(id=1, namespace="pay", name="db", secret_name="db", spec={})
    situation = Situation("portal", [delivery], [], NOW, NOW, {}, clues={})

    assert decide(delivery=delivery, situation=situation).action == "write"
    assert (situation.clues, situation.is_resting(delivery)) == ({}, False)


def test_what_never_existed_is_still_an_import_error():
    with pytest.raises(ImportError):
        from portal.manifests.fields import Absent  # noqa: F401
    with pytest.raises(ImportError):
        import portal.manifests.absent  # noqa: F401


def test_the_plain_names_still_load_no_django():
    code = (
        "import sys; from portal.manifests.documents import KINDS, read_documents\n"
        "from portal.manifests.keys import check_key\n"
        "print(KINDS['Mapping'].__name__, 'django' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "MappingDocument False\n", done.stderr
