"""Operations that answer with a file, which may be larger than memory."""

from dataclasses import dataclass
from typing import Any

from drf_spectacular.types import OpenApiTypes

from portal.api.endpoints import Endpoint, Operation
from portal.api.inputs import Input
from portal.api.schema import OperationSchema


@dataclass(frozen=True, kw_only=True)
class Download(Operation):
    """Its handler returns the response itself."""

    content_type: str

    def _response(self, view: Endpoint, result: Any) -> Any:
        return result


class DownloadSchema(OperationSchema):
    def get_operation_id(self) -> str:
        return super().get_operation_id().replace(".", "_")

    def get_response_serializers(self) -> Any:
        described = super().get_response_serializers()
        del described[200]
        content_type = self.view.operation(self.method).content_type.partition(";")[0]
        return {(200, content_type): OpenApiTypes.BINARY} | described


class DownloadEndpoint(Endpoint):
    schema = DownloadSchema()
    serializer_class = Input
