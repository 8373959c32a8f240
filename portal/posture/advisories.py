"""Published faults of the External Secrets Operator, and the releases that have them."""

import re
from datetime import date
from typing import NamedTuple

Release = tuple[int, ...]


class Advisory(NamedTuple):
    id: str
    subject: str
    fixed: Release
    since: Release = ()


AS_OF = date(2026, 12, 25)  # When the list was last brought up to date.
ADVISORIES = (
    Advisory("CVE-2024-45041", "the cert-controller's role is too broad", (0, 10, 2)),
    Advisory("CVE-2025-55196", "a PushSecret lists other namespaces", (0, 19, 2), (0, 15, 0)),
    Advisory("GHSA-vf79-2pjx-phpp", "concerns the BeyondTrust provider", (0, 20, 0)),
    Advisory("CVE-2026-22822", "getSecretKey reads other namespaces", (1, 2, 0), (0, 20, 2)),
    Advisory("CVE-2026-34984", "getHostByName leaks through DNS", (2, 3, 0)),
    Advisory("CVE-2026-42875", "a store's caProvider reads other namespaces", (2, 4, 0)),
    Advisory("CVE-2026-42876", "templates obtain ServiceAccount tokens", (2, 4, 1)),
)
# It also closes a way round the fix of CVE-2026-42876, for which no advisory was found.
PREFERRED: Release = (2, 9, 0)


def release_of(version: str) -> Release | None:
    """Read a tag such as v2.9.0-ubi."""
    found = re.match(r"v?([0-9]{1,6})\.([0-9]{1,6})\.([0-9]{1,6})", version)
    return tuple(map(int, found.groups())) if found else None


def advisories_for(release: Release) -> list[Advisory]:
    return [advisory for advisory in ADVISORIES if advisory.since <= release < advisory.fixed]
