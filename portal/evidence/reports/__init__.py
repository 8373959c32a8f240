"""The five reports."""

from portal.evidence.reports import access, changes, events, exceptions, exposure

REPORTS = {
    module.REPORT.name: module.REPORT for module in (events, changes, access, exposure, exceptions)
}
