from django.urls import path

from portal.api.views import transfer

urlpatterns = [
    path("tenants/<api_name:tenant>/convert/", transfer.Convert.as_view(), name="convert"),
    path("export/documents/", transfer.ExportDocuments.as_view(), name="export-documents"),
    path("export/manifests/", transfer.ExportManifests.as_view(), name="export-manifests"),
]
