"""The reports, and packs in each state."""

from portal.evidence import packs
from portal.evidence.pack_building import build_pack


def pages(portal, text):
    auditor = portal.actor("auditor")
    build_pack(str(packs.request_pack(auditor, {"from": "2025-01-01"}).id))
    packs.request_pack(auditor, {"tenant": text or "payments", "time_zone": "Europe/Berlin"})
    reports = ("changes", "access", "exposure", "exceptions", "packs")
    return [(f"audit-{name}", "auditor", f"/audit/{name}/") for name in reports]
