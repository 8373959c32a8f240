from django.urls import path

from portal.web.views import exports, imports

urlpatterns = [
    path("import/", imports.convert, name="convert"),
    path("import/propose/", imports.propose, name="convert-propose"),
    path("export/", exports.export, name="export"),
    path("export/documents/", exports.documents, name="export-documents"),
    path("export/manifests/", exports.manifests, name="export-manifests"),
]
