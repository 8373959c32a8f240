"""Any other provider of ESO's, through an existing store. The worst is assumed of a find."""

from portal.providers.base import Provider
from portal.providers.importing import ImportRules


class _Imports(ImportRules):
    kes_types = ("akeyless",)


class Other(Provider):
    name = "other"
    imports = _Imports()
    find_ignores_path = find_name_hides_tags = True
