import pytest

from portal.accounts.models import SecondFactor, Token
from portal.cli.accounts import run
from portal.cli.main import build_parser
from tests.support.people import administer


def command(line):
    run(build_parser().parse_args(line.split()))


def test_the_server_recovers_an_admin_under_two_person_administration(empty_portal):
    administer(two_person=True)
    SecondFactor.objects.create(user=empty_portal.user("stranger"), last_step=0)
    command("user deactivate stranger --reason Left")
    with pytest.raises(SystemExit, match="stranger is deactivated"):
        command("token create stranger")
    for line in ("reactivate stranger", "reset-totp stranger", "set-roles stranger --role auditor"):
        command(f"user {line}")
    assert empty_portal.actor("stranger").installation_roles == {"auditor"}
    assert not SecondFactor.objects.exists()
    command("token create stranger --read-only")
    assert (Token.objects.get().read_only, Token.objects.get().expires_at) == (True, None)


def test_linking_needs_the_issuer_and_a_free_subject(empty_portal, settings):
    with pytest.raises(SystemExit, match="PORTAL_OIDC_ISSUER"):
        command("user link admin 00u1")
    settings.OIDC_ISSUER = "https://id.example"
    command("user link admin 00u1")
    with pytest.raises(SystemExit, match="linked to a user already"):
        command("user link auditor 00u1")
    command("user unlink admin")
    command("user link auditor 00u1")
    assert empty_portal.user("auditor").identity.subject == "00u1"
