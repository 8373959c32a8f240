"""The template functions that only reshape their input, and how far each can grow it."""

import re
from collections.abc import Iterator

from portal.documents.problems import Violation, did_you_mean
from portal.policy.template_tokens import actions

MAX_INDENT = 32

_SAME_SIZE = """
    index default toString print println printf cat trim trimAll trimPrefix trimSuffix upper lower
    title untitle swapcase nospace trunc substr base dir ext indent nindent replace
    b64dec b32dec hexdec fromJson mustFromJson urlParse sha1sum sha256sum sha512sum adler32sum
    and or not empty coalesce all any ternary eq ne lt le gt ge deepEqual kindIs len
    contains hasPrefix hasSuffix regexMatch regexFind regexReplaceAll regexReplaceAllLiteral
    dict get hasKey dig keys values pick omit list first last rest initial reverse compact
    append prepend concat without has slice sortAlpha toStrings join split splitList splitn
    atoi int int64 add sub mul div mod max min filterPEM filterCertChain certSANs
"""
_MAY_DOUBLE = """
    b64enc b32enc toJson mustToJson toRawJson mustToRawJson toPrettyJson mustToPrettyJson toYaml
    fromYaml quote squote urlquery urlJoin regexQuoteMeta snakecase kebabcase camelcase
    jwkPublicKeyPem jwkPrivateKeyPem
"""
_SALTED = """
    pemToPkcs12 pemToPkcs12Pass fullPemToPkcs12 fullPemToPkcs12Pass
    pemTruststoreToPKCS12 pemTruststoreToPKCS12Pass
"""
# Key derivation is slow, so these are charged far above the size of their output.
_PKCS12 = f"pkcs12key pkcs12keyPass pkcs12cert pkcs12certPass {_SALTED}"
FUNCTIONS = {
    **dict.fromkeys([*_SAME_SIZE.split(), "htpasswd", "bcrypt"], 1),
    **dict.fromkeys(_MAY_DOUBLE.split(), 2),
    **dict.fromkeys(_PKCS12.split(), 10),
}
# What a call costs however short its input is.
FIXED_COSTS = {**dict.fromkeys(_PKCS12.split(), 0), "htpasswd": 200, "bcrypt": 200}
# What a template does with a key that it knows may be absent.
TESTS = ("default", "coalesce", "or", "and", "not", "empty", "eq", "ne")
# The fetched keys are a map of another type than these take.
NEED_A_DICT = ("hasKey", "get", "dig", "keys", "values", "pick", "omit")

_REFUSED = {
    "reaches the cluster, the network or the environment": """
        getSecretKey getHostByName env expandenv lookup
    """,
    "gives another result at every refresh. For a random value, use a generator": """
        now date ago uuidv4 shuffle randAlpha randAlphaNum randAscii randNumeric randBytes randInt
        genPrivateKey genCA genSelfSignedCert genSignedCert encryptAES
    """,
    "can keep the operator, which all tenants share, busy without a bound": """
        repeat until untilStep seq uniq set merge mergeOverwrite derivePassword rsaDecrypt
        regexFindAll regexSplit define template block
    """,
}
_SMALL_FORMAT = re.compile(r"(?:[^%\\]|\\[nrt\"\\]|%%|%[-0]?[0-9]{0,2}[sdvq])*+")
# With these, finding every match can take time that is quadratic in the value's length.
_CHOICE_IN_REGEXP = re.compile(r"\||\)[*+?{]|\\[xuU0-7]")


def not_allowed(name: str) -> Violation:
    why = next((why for why, names in _REFUSED.items() if name in names.split()), "")
    advice = (
        f"it {why}."
        if why
        else "only if, else, with, range and functions that reshape their input are."
        + did_you_mean(name, FUNCTIONS)
    )
    return Violation(
        "function-not-allowed", f"'{name[:40]}' is not allowed in a template: {advice}"
    )


def growth_of(function: str, literals: list[str]) -> int:
    """`literals` has the text of each argument that is one, and "" for any other."""
    first, second, third, *_ = *literals, "", "", ""
    growth = FUNCTIONS[function]
    if function in ("indent", "nindent"):
        if not first.isdigit() or int(first) > MAX_INDENT:
            raise needs_other_arguments(f"{function} needs a number from 0 to {MAX_INDENT} first.")
        return growth + int(first)
    if function == "printf":
        if not 0 < len(first) <= 512 or not _SMALL_FORMAT.fullmatch(first):
            raise needs_other_arguments(
                "printf needs a short quoted format first, with only %s, %d, %v, %q and %%."
            )
        return growth + ("q" in first)
    if function == "htpasswd" and len(literals) != 3:
        raise needs_other_arguments(
            'htpasswd takes a user, a password, and "bcrypt" or "sha": htpasswd .user .pass "sha".'
        )
    if function.startswith("regex") and function != "regexQuoteMeta":
        if not 0 < len(first) <= 256 or ("All" in function and _CHOICE_IN_REGEXP.search(first)):
            plain = ", with no | and no repeated group" if "All" in function else ""
            raise needs_other_arguments(f"{function} needs a short quoted pattern first{plain}.")
        growth = max(len(first) // 8, 1)
    inserted = {"replace": second, "join": first}.get(function)
    if (inserted := third if function.startswith("regexReplace") else inserted) is not None:
        if not 0 < len(inserted) <= 34:
            what = "separator" if function == "join" else "replacement"
            raise needs_other_arguments(f"{function} needs a quoted {what} of up to 32 characters.")
        return max(len(inserted) - 1, growth)
    return growth


def needs_other_arguments(message: str) -> Violation:
    return Violation("argument-not-allowed", message)


def changing_functions(template: str) -> Iterator[tuple[str, str]]:
    """Yield each function of a checked template whose result differs every time, with advice."""
    words: dict[str, None] = {}
    for _, tokens in actions(template):
        texts = [token.text for token in tokens]
        is_sha = not {'"sha"', "`sha`"}.isdisjoint(texts)
        words |= {text: None for text in texts if not (is_sha and text == "htpasswd")}
    for word in words:
        if word in ("htpasswd", "bcrypt", *_SALTED.split()):
            yield word, "Store the result in the backend, or use refreshPolicy: OnChange."
        elif word == "values" or (word == "keys" and "sortAlpha" not in words):
            yield word, "Its order is random. Pipe keys through sortAlpha, or use range."
