from django.urls import path

from portal.api.views import audit, evidence
from portal.evidence.reports import REPORTS

PACK = "audit/packs/<uuid:pack_id>/"

urlpatterns = [
    path("audit/events/", audit.EventList.as_view(), name="event-list"),
    path("audit/events/<api_number:sequence>/", audit.EventDetail.as_view(), name="event-detail"),
    path("audit/feed/", evidence.Feed.as_view(), name="audit-feed"),
    path("audit/key.pem", evidence.PublicKeys.as_view(), name="audit-key"),
    path("audit/verification/", evidence.LogVerification.as_view(), name="audit-verification"),
    path("audit/packs/", evidence.PackList.as_view(), name="pack-list"),
    path(PACK, evidence.PackDetail.as_view(), name="pack-detail"),
    path(f"{PACK}download/", evidence.PackDownload.as_view(), name="pack-download"),
    *(
        path(
            f"audit/{report.file_name(form)}",
            evidence.export_view(report, form),
            name=f"audit-{report.name}-{form}",
        )
        for report in REPORTS.values()
        for form in report.formats
    ),
]
