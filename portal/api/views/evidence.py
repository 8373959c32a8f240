from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from portal.api.downloads import Download, DownloadEndpoint
from portal.api.endpoints import Endpoint, Operation
from portal.api.inputs import Choice, Input, Number, Text
from portal.api.paging import MAX_LIMIT, OffsetQuery
from portal.api.serializers.audit import FeedSerializer, PackSerializer, VerificationSerializer
from portal.evidence import checkpointing, feed, packs, responses
from portal.evidence.exporting import CONTENT_TYPES, export_report
from portal.evidence.models import Pack, Verification
from portal.evidence.reports.base import Report

_HELP = {
    "from": "The first day, as YYYY-MM-DD.",
    "to": "The last day, which is included.",
    "as_of": "A day, whose end is meant, or an ISO 8601 time. Without any date, now.",
    "any_time": "With true, whatever held at any time on the day `as_of`, or today.",
    "match": "With partial, a filter matches any part of a name, in any letter case.",
    "time_zone": "That of the days, such as Europe/Berlin. UTC by default.",
    "key": "A backend key, also as a mapping or manifest spells it, or a prefix that ends with *.",
}


def _input(name: str, parameters: Mapping[str, tuple[str, ...]]) -> type[Input]:
    fields = {
        field: Choice(choices, required=False, help_text=_HELP.get(field))
        if choices
        else Text(required=False, help_text=_HELP.get(field))
        for field, choices in parameters.items()
    }
    return type(name, (Input,), fields)


def export_view(report: Report, form: str) -> Any:
    def get(view: Endpoint) -> StreamingHttpResponse:
        return responses.export_response(export_report(view.actor, report, form, view.query))

    get.__doc__ = f"{report.title}, as a signed file. {report.description}"
    query = _input(f"{report.name.title()}ExportQuery", report.parameters)
    download = Download(action="audit.export", query=query, content_type=CONTENT_TYPES[form])
    view: Any = type(f"{report.name.title()}Export", (DownloadEndpoint,), {"get": download(get)})
    return view.as_view()


class PublicKeys(DownloadEndpoint):
    @Download(content_type=responses.PEM)
    def get(self) -> StreamingHttpResponse:
        """Read the public keys that verify exports: the one in use, then those retired."""
        return responses.key_response()


class FeedQuery(Input):
    after = Text(default="0", help_text="The last answer's cursor, or a sequence number.")
    limit = Number(source="size", min_value=1, max_value=MAX_LIMIT, default=MAX_LIMIT)
    format = Choice(["json", "ocsf"], default="json")


class Feed(Endpoint):
    @Operation(action="audit.read", query=FeedQuery, answer=FeedSerializer)
    def get(self) -> feed.Batch:
        """Read the events after a cursor, oldest first. None is ever skipped."""
        query = self.query
        return feed.read_feed(self.actor, query["after"], query["size"], query["format"])


class LogVerification(Endpoint):
    serializer_class = VerificationSerializer

    @Operation()
    def get(self) -> Verification:
        """Read what a worker found when it last checked the whole log."""
        return checkpointing.last_verification(self.actor)

    @Operation(action="audit.verify", status=202)
    def post(self) -> Verification:
        """Have a worker check the log and sign a checkpoint now. Answers with the last result."""
        checkpointing.request_verification(self.actor)
        return checkpointing.last_verification(self.actor)


class PackList(Endpoint):
    serializer_class = PackSerializer

    @Operation(query=OffsetQuery)
    def get(self) -> QuerySet[Pack]:
        """List your evidence packs, newest first."""
        return packs.packs_for(self.actor)

    @Operation(
        action="audit.request-pack",
        body=_input("PackBody", dict.fromkeys(packs.PARAMETERS, ())),
        status=202,
    )
    def post(self) -> Pack:
        """Have a worker build a zip of all five reports for a period."""
        return packs.request_pack(self.actor, self.body)


class PackDetail(Endpoint):
    @Operation(answer=PackSerializer)
    def get(self, pack_id: UUID) -> Pack:
        """Read how far a pack is."""
        return packs.pack_for(self.actor, pack_id)


class PackDownload(DownloadEndpoint):
    @Download(action="audit.export", content_type=responses.ZIP)
    def get(self, pack_id: UUID) -> StreamingHttpResponse:
        """Fetch a pack that is ready."""
        return responses.pack_response(self.actor, pack_id)
