"""Which addresses a webhook may connect to. Nothing here resolves a name or opens a socket."""

from collections.abc import Collection
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network


def _networks(text: str) -> list[Network]:
    return [ip_network(network) for network in text.split()]


# Listed, because `is_global` answers differently from one Python release to the next.
_PRIVATE = _networks("""
    10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24
    192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4
    2001::/23 2001:db8::/32 3fff::/20
""")
_GLOBAL_IPV6 = ip_network("2000::/3")
# No allowance opens these. The last line has clouds' metadata services that are not link-local.
_RESERVED = _networks("""
    0.0.0.0/8 169.254.0.0/16 224.0.0.0/4 255.255.255.255/32 ::/128 fe80::/10 ff00::/8
    100.100.100.200/32 168.63.129.16/32 192.0.0.192/32 fd00:ec2::/32 fd20:ce::254/128
""")
# Other spellings of the IPv4 address in their last 32 bits: mapped, translated and NAT64.
_SPELLINGS = _networks("::ffff:0:0/96 ::ffff:0:0:0/96 64:ff9b::/96")
# These carry one there too, but are addresses in their own right: compatible and local NAT64.
_CARRIERS = _networks("::/96 64:ff9b:1::/48")
_ISATAP_MARKS = (0x0000_5EFE, 0x0200_5EFE)
_LOW_BITS = 2**32 - 1


def _within(address: Address, networks: Collection[Network]) -> bool:
    return any(address in network for network in networks)


def _destinations(address: Address) -> list[Address]:
    """Return every address that a packet to this one may end up at."""
    if isinstance(address, IPv4Address) or address.is_loopback:
        return [address]
    last = IPv4Address(int(address) & _LOW_BITS)
    if _within(address, _SPELLINGS):
        return [last]
    found: list[Address] = [address, *(address.teredo or ())]
    if address.sixtofour:
        found.append(address.sixtofour)
    if _within(address, _CARRIERS) or (int(address) >> 32) & _LOW_BITS in _ISATAP_MARKS:
        found.append(last)
    return found


def _is_private(address: Address) -> bool:
    return _within(address, _PRIVATE) or (address.version == 6 and address not in _GLOBAL_IPV6)


def objection_to(address: str, allowed: Collection[Network], *, encrypted: bool = True) -> str:
    """Return the code of the result that forbids connecting to an IP address, or ""."""
    destinations = _destinations(ip_address(address))
    if any(_within(destination, _RESERVED) for destination in destinations):
        return "address-reserved"
    unlisted = [destination for destination in destinations if not _within(destination, allowed)]
    if any(map(_is_private, unlisted)):
        return "address-private"
    return "plain-http" if unlisted and not encrypted else ""
