from django.urls import path

from portal.evidence.reports import REPORTS
from portal.web.views import audit, evidence

urlpatterns = [
    path("audit/", audit.event_list, name="audit"),
    path("audit/<int:sequence>/", audit.event_detail, name="audit-event"),
    path("audit/key.pem", evidence.public_keys, name="audit-key"),
    path("audit/verify/", evidence.verify_now, name="audit-verify"),
    path("audit/packs/", evidence.pack_list, name="audit-packs"),
    path("audit/packs/<uuid:pack_id>/download/", evidence.pack_download, name="audit-pack"),
    *(
        path(f"audit/{name}/", evidence.report_page, {"report": report}, name=f"audit-{name}")
        for name, report in REPORTS.items()
        if report.rows
    ),
    *(
        path(
            f"audit/{report.file_name(form)}",
            evidence.export,
            {"report": report, "form": form},
            name=f"audit-{report.name}-{form}",
        )
        for report in REPORTS.values()
        for form in report.formats
    ),
]
