"""What a pass makes of operator profiles, and of restart on rotation."""

from tests.operators.support import profile


def test_nothing_is_written_into_a_namespace_that_a_profile_has_taken(bare_site):
    bare_site.commit()
    bare_site.portal.apply("admin", profile(namespace=bare_site.namespace))
    assert bare_site.writes_in_passes() == []
    assert bare_site.state() == ("blocked", "grant-withdrawn")

    bare_site.portal.apply("admin", profile())
    bare_site.settle("applied")


def test_reloaders_annotation_reaches_the_secret(site):
    site.deliver(restartOnRotation=True)
    assert site.secret()["metadata"]["annotations"]["reloader.stakater.com/match"] == "true"
