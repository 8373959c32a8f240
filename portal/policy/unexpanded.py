"""Variables where they are not filled in. Only a warning: a shell script may mean them."""

from collections.abc import Iterator

from portal.documents.mapping import MappingSpec
from portal.documents.places import variables_of
from portal.documents.problems import Finding


def unexpanded_variables(spec: MappingSpec) -> Iterator[Finding]:
    for field, text in _texts(spec):
        if variables := sorted(variables_of([text])):
            yield (
                field,
                "variable-not-expanded",
                f"{' and '.join(variables)} will reach the cluster as written here. "
                "Variables are filled in only in a key, in a find's path, and with "
                "expandTemplates in templates and annotations.",
            )


def _texts(spec: MappingSpec) -> Iterator[tuple[str, str]]:
    template = spec.target.template
    sections = {"data": template.data, "metadata.annotations": template.metadata.annotations}
    for section, texts in () if spec.expand_templates else sections.items():
        yield from ((f"spec.target.template.{section}.{key}", text) for key, text in texts.items())
    for field, reference in spec.remote_refs():
        yield f"{field}.property", reference.property or ""
    for field, find in spec.finds():
        yield f"{field}.name.regexp", find.name.regexp if find.name else ""
        yield f"{field}.tags", " ".join([*find.tags, *find.tags.values()])
    for field, rewrite in spec.rewrites():
        yield f"{field}.source", rewrite.source
