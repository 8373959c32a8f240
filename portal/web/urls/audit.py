from django.urls import path

from portal.web.views import (
    audit,
)

urlpatterns = [
    path("audit/", audit.event_list, name="audit"),
    path("audit/<int:sequence>/", audit.event_detail, name="audit-event"),
]
