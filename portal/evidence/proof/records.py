"""What binds the records of an export together. This is a released format.

Each record's proof signs a digest of that record and of everything before it. So the first
proof that fails names the first record that is wrong, even if somebody has recomputed every
hash, and one proof that holds vouches for all records up to it. The manifest is the last record.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from portal.evidence.proof.keys import SigningKey, is_signed

_PROOF = re.compile(r"(end\.)?([1-9][0-9]{0,17})\.([-\w]{86})", re.ASCII)


def extended(digest: bytes, text: str) -> bytes:
    return hashlib.sha256(digest + text.encode(errors="surrogatepass")).digest()


@dataclass(frozen=True, slots=True)
class Proof:
    number: int | None = None
    ends: bool = False
    signature: str = ""

    @classmethod
    def read(cls, text: str) -> "Proof":
        match = _PROOF.fullmatch(text)
        return cls(int(match[2]), bool(match[1]), match[3]) if match else cls()

    def holds(self, keys: Iterable[str], digest: bytes) -> bool:
        return is_signed(keys, "manifest" if self.ends else "record", digest, self.signature)


class Prover:
    def __init__(self, key: SigningKey, heading: str) -> None:
        self.count = 0
        self.digest = extended(b"", heading)
        self._key = key

    def prove(self, content: str, *, ends: bool = False) -> str:
        self.count += 1
        signed = extended(self.digest, content)
        signature = self._key.sign("manifest" if ends else "record", signed)
        proof = f"{'end.' if ends else ''}{self.count}.{signature}"
        self.digest = extended(signed, proof)
        return proof
