"""ESO's generators that need nothing outside the cluster. Each sync makes new values."""

import secrets
import string
import uuid
from collections.abc import Callable

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from portal.documents.canonical import Json
from syncapp.sandbox.api import AdminApi, resource_path
from syncapp.sandbox.standin.errors import SyncError, Unsupported

_GROUP = "generators.external-secrets.io"
_SYMBOLS = '~!@#$%^&*()_+`-={}|[]\\:"<>?,./'


def generate(api: AdminApi, reference: Json, namespace: str) -> dict[str, bytes]:
    kind, name = reference["kind"], reference["name"]
    generator = api.get(resource_path(f"{_GROUP}/v1alpha1", kind, namespace, name))
    if generator is None:
        raise SyncError(f'unable to get generator: {kind}.{_GROUP} "{name}" not found')
    if kind not in _KINDS:
        raise Unsupported(f"the generator {kind} is not implemented")
    return _KINDS[kind](generator.get("spec", {}))


def _passwords(spec: Json) -> dict[str, bytes]:
    if spec.get("encoding", "raw") != "raw":
        raise Unsupported("a password's encoding is not implemented")
    length, random = spec.get("length") or 24, secrets.SystemRandom()
    digits, symbols = (spec.get(name, length // 4) for name in ("digits", "symbols"))
    letters = string.ascii_lowercase if spec.get("noUpper") else string.ascii_letters
    parts = {
        letters: length - digits - symbols,
        string.digits: digits,
        spec.get("symbolCharacters", _SYMBOLS): symbols,
    }
    pick: Callable[..., list[str]] = random.choices if spec.get("allowRepeat") else random.sample

    def password() -> bytes:
        try:
            characters = [c for choices, count in parts.items() for c in pick(choices, k=count)]
        except ValueError:
            raise SyncError("error using generator: too few characters to choose from") from None
        return "".join(random.sample(characters, len(characters))).encode()

    return {key: password() for key in spec.get("secretKeys") or ["password"]}


def _ssh_key(spec: Json) -> dict[str, bytes]:
    key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey
    match spec.get("keyType", "rsa"):
        case "rsa":
            key = rsa.generate_private_key(65537, spec.get("keySize", 2048))
        case "ecdsa":
            curves = {256: ec.SECP256R1(), 384: ec.SECP384R1(), 521: ec.SECP521R1()}
            key = ec.generate_private_key(curves[spec.get("keySize", 256)])
        case _:
            key = ed25519.Ed25519PrivateKey.generate()
    public = key.public_key().public_bytes(
        serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    )
    private = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.OpenSSH,
        serialization.NoEncryption(),
    )
    comment = f" {spec['comment']}" if spec.get("comment") else ""
    return {"privateKey": private, "publicKey": public + f"{comment}\n".encode()}


_KINDS: dict[str, Callable[[Json], dict[str, bytes]]] = {
    "Password": _passwords,
    "UUID": lambda _: {"uuid": str(uuid.uuid4()).encode()},
    "SSHKey": _ssh_key,
}
