"""Any other provider of ESO's, through an existing store. The worst is assumed of it."""

import re
from collections.abc import Iterator

from portal.providers.aws.arns import PARAMETER_ARN, SECRET_ARN, ArnGrammar, is_arn
from portal.providers.base import Provider
from portal.providers.importing import ImportRules
from portal.providers.keys import Location

# Nothing that a URL, a glob or a template gives a meaning to.
_TITLE = r"(?! |[. ]+(?:/|$))[-\w.+=@!()\[\]:,&' ]+(?<! )"
# Some providers pick a secret in another way after a word such as `id:`.
_SCHEME = re.compile(r"[A-Za-z]+:(?! )")
_VERSION = re.compile(r":[-\w.]+$")


class _Imports(ImportRules):
    kes_types = ("akeyless",)


class Other(ArnGrammar, Provider):
    name = "other"
    imports = _Imports()
    find_ignores_path = find_name_hides_tags = True

    key_pattern = rf"{SECRET_ARN}|{PARAMETER_ARN}|(?!(?i:arn):)/?{_TITLE}(?:/{_TITLE})*"
    key_advice = (
        "a path or a title, of letters, digits, spaces and - _ . + = @ ! ( ) [ ] : , & ', "
        "with no empty, '.' or '..' segment and no space beside a '/'"
    )

    def covers(self, granted: str, key: str, *, is_start: bool) -> bool:
        hides_scheme = granted and _SCHEME.match(key) and not _SCHEME.match(granted)
        return not hides_scheme and super().covers(granted, key, is_start=is_start)

    def locations(self, key: str, key_space: str, *, is_start: bool = False) -> Iterator[Location]:
        yield from super().locations(key, key_space, is_start=is_start)
        # To Parameter Store, `db:3` is a version of `db`.
        if not (is_start or is_arn(key)) and (version := _VERSION.search(key)):
            yield Location(key_space, key[: version.start()])
