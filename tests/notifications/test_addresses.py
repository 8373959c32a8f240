"""The rule as a pure function: no address here is ever resolved or connected to."""

from ipaddress import IPv6Address, ip_address, ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.notifications.addresses import objection_to

EVERYTHING = [ip_network("0.0.0.0/0"), ip_network("::/0")]
PUBLIC = """
    8.8.8.8 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 2606:4700::1111
    ::ffff:8.8.8.8 64:ff9b::8.8.8.8 2002:808:808::1
"""
PRIVATE = """
    10.0.0.1 127.0.0.1 127.255.0.9 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.1 198.19.0.1
    192.0.0.8 203.0.113.5 240.0.0.1 ::1 fc00::1 fd12::1 fec0::1 2001:db8::1 100::1 ::8.8.8.8
    ::ffff:127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::8.8.8.8 2002:7f00:1::
    2001:0:808:808::f7f7:f7f7 2606:4700::5efe:10.0.0.1
"""
RESERVED = """
    0.0.0.0 0.1.2.3 169.254.169.254 169.254.0.1 224.0.0.1 255.255.255.255 100.100.100.200
    168.63.129.16 :: fe80::1 fe80::1%eth0 ff02::1 fd00:ec2::254 ::ffff:169.254.169.254
    ::169.254.169.254 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe:: 2001:0:808:808::5601:5601
"""


@pytest.mark.parametrize("address", PUBLIC.split())
def test_a_public_address_needs_only_https(address):
    assert objection_to(address, []) == ""
    assert objection_to(address, [], encrypted=False) == "plain-http"


@pytest.mark.parametrize("address", PRIVATE.split())
def test_a_private_address_needs_an_allowance(address):
    assert objection_to(address, []) == "address-private"
    assert objection_to(address, EVERYTHING, encrypted=False) == ""


@pytest.mark.parametrize("address", RESERVED.split())
def test_no_allowance_opens_a_reserved_address(address):
    assert objection_to(address, EVERYTHING) == "address-reserved"


def test_an_allowance_opens_only_its_range():
    allowed = [ip_network("10.20.0.0/16"), ip_network("fd12::/64")]
    for inside in ("10.20.255.255", "::ffff:10.20.0.1", "fd12::9"):
        assert objection_to(inside, allowed) == ""
    for outside in ("10.21.0.0", "::ffff:10.21.0.0", "fd12:0:0:1::9", "fd12::5efe:10.21.0.0"):
        assert objection_to(outside, allowed) == "address-private"


@settings(derandomize=True, database=None, deadline=None)
@given(st.ip_addresses(v=4))
def test_wrapping_an_address_in_ipv6_gains_nothing(address):
    objection = objection_to(str(address), [])
    assert objection or ip_address(address).is_global
    for prefix in ("::ffff:", "::ffff:0:", "64:ff9b::"):
        assert objection_to(f"{prefix}{address}", []) == objection
    assert objection_to(str(IPv6Address(0x2002 << 112 | int(address) << 80)), []) == objection
