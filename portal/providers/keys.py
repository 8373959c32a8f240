"""How a provider spells a key, and what ESO fetches for one.

A spelling that could resolve elsewhere is refused.
An entry is one item of an ExternalSecret's `data` or `dataFrom`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from portal.documents.canonical import Json
from portal.documents.places import ANY_VARIABLE, FIND_SUFFIX, VARIABLES, WHOLE_STORE, WILDCARD
from portal.documents.problems import Violation

SEGMENT = r"(?!\.+(?:/|$))[-A-Za-z0-9_.+=@]+"
PATH = rf"{SEGMENT}(?:/{SEGMENT})*"
PATH_ADVICE = "segments of letters, digits and - _ . + = @, with no empty, '.' or '..' segment"


class Location(NamedTuple):
    """A secret's name in a key space, or with `is_start` what several names start with."""

    key_space: str
    name: str
    is_start: bool = False


class KeyGrammar:
    key_pattern = f"/?{PATH}"
    key_advice = PATH_ADVICE
    version_pattern = r"(?!\.+$)[-A-Za-z0-9_.]{1,100}"
    version_advice = "letters, digits, '-', '_' and '.'"
    # What ends a prefix, so that `team-a` never covers `team-ab`.
    separators: tuple[str, ...] = ("/",)
    has_spellings = False  # One secret goes by several keys. `identity` tells which.
    has_ids = False  # A key may be an id, which only a catalogue can tie to a name.
    has_arns = False  # A key may name a secret of another key space. `locations` tells which.
    has_folders = False  # Without them, the path `team` of a find also matches `team-b/db`.
    find_ignores_path = False
    find_name_hides_tags = False
    whole_value_warning = ""  # Where an ignored property is harmless, in place of a refusal.

    def check_key(self, key: str) -> None:
        """Check a key whose variables have been expanded."""
        if "${" in key:
            message = f"A key can use only {', '.join(VARIABLES)} and ${{labels.NAME}}."
            raise Violation("unknown-variable", message)
        if not re.fullmatch(self.key_pattern, key):
            raise Violation("invalid-key", f"A key of this backend is {self.key_advice}.")

    def check_granted_key(self, key: str) -> None:
        key = ANY_VARIABLE.sub("name", key)
        start = key.removesuffix(WILDCARD)
        if WILDCARD in start or not self.comparable(start):
            advice = "Grant the whole store as the prefix '*'."
            raise Violation("invalid-key", f"One * may end a key, after its start. {advice}")
        if start != key:
            key = self.key_below(start) if start.endswith(self.separators) else f"{start}name"
        self.check_key(key)

    def check_prefix(self, prefix: str) -> None:
        if prefix == WHOLE_STORE:
            return
        if not prefix.endswith(self.separators):
            endings = " or ".join(f"'{separator}'" for separator in self.separators)
            advice = "Grant one secret or NAME* under keys, or the whole store as '*'."
            raise Violation("invalid-prefix", f"End a prefix with {endings}. {advice}")
        self.check_granted_key(self.key_below(ANY_VARIABLE.sub("name", prefix)))

    def key_below(self, prefix: str) -> str:
        """Return a key that is valid if the prefix is."""
        return f"{prefix}name"

    def check_version(self, version: str) -> None:
        if not re.fullmatch(self.version_pattern, version):
            raise Violation("invalid-version", f"A version here is {self.version_advice}.")

    def check_find_path(self, path: str) -> None:
        KeyGrammar().check_key(path.removesuffix("/"))

    def found_below(self, path: str) -> str:
        """Return what every key that a find matches starts with."""
        if self.find_ignores_path or not path:
            return ""
        return f"{path.removesuffix('/')}/" if self.has_folders else path

    def comparable(self, key: str) -> str:
        """Return the part of a key or prefix that picks the secret, as the provider compares it."""
        return key

    def identity(self, key: str) -> str:
        """Equal for two spellings of one key."""
        return self.comparable(key)

    def is_opaque_id(self, key: str) -> bool:
        """An id is fetched wherever its secret is, so no prefix can vouch for it."""
        return False

    def covers(self, granted: str, key: str, *, is_start: bool) -> bool:
        """Tell whether a granted key, or the start of one, takes in a key. "" starts every key."""
        name, spelt = self.comparable(key), self.comparable(granted)
        if not is_start:
            return name == spelt
        return not granted or (not self.is_opaque_id(key) and name.startswith(spelt))

    def locations(self, key: str, key_space: str, *, is_start: bool = False) -> Iterator[Location]:
        """Yield each secret that a key may be, when it is read in this key space."""
        yield Location(key_space, key, is_start)

    def fetches(self, reference: str, key: str, read_in: str, key_space: str) -> bool:
        """As `reaches`, for a reference that is read in one key space and a key of any."""
        return any(
            read.key_space == wanted.key_space and self.reaches(read.name, wanted.name)
            for read in self.locations(reference, read_in)
            for wanted in self.locations(key, key_space)
        )

    def reaches(self, reference: str, key: str) -> bool:
        """Tell whether one of a delivery's keys, which may stand for a find, fetches this key."""
        if not reference.endswith(FIND_SUFFIX):
            return self.identity(reference) == self.identity(key)
        return key.startswith(self.found_below(reference.removesuffix(FIND_SUFFIX)))

    def is_listed(self, key: str) -> bool:
        """Tell whether a catalogue would have the key, if the backend did."""
        return True

    def needs_property(self, key: str) -> bool:
        return False

    def ignores_find_path(self, entry: Json) -> bool:
        """Tell whether the entry is a find that searches the whole store."""
        return self.find_ignores_path and bool(entry.get("find"))

    def ignores_find_tags(self, entry: Json) -> bool:
        """Tell whether the entry is a find whose name alone decides, although it has tags."""
        find = entry.get("find") or {}
        return self.find_name_hides_tags and bool(find.get("name") and find.get("tags"))

    def ignores_property(self, entry: Json) -> bool:
        """Tell whether the entry names a property, and gets the whole secret."""
        return False

    def ignores_metadata_policy(self, entry: Json) -> bool:
        """Tell whether the entry asks for metadata, and gets the value instead or as well."""
        return False


def reference_of(entry: Json) -> Json:
    return entry.get("remoteRef") or entry.get("extract") or {}


def asks_for_metadata(entry: Json) -> bool:
    return reference_of(entry).get("metadataPolicy") == "Fetch"
