"""Verifies an ID token, as OpenID Connect Core describes in 3.1.3.7."""

from collections.abc import Callable
from typing import Any

import jwt
from django.conf import settings

from portal.documents.canonical import Json

_WITH_PUBLIC_KEY = [
    *(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
]
_WITH_CLIENT_SECRET = ["HS256", "HS384", "HS512"]
_CLOCK_SKEW_SECONDS = 60


def verified_claims(token: str, discovery: Json, nonce: str, key_set: Callable[[], Json]) -> Json:
    """Raise a `PyJWTError` unless the provider issued the token to us, for this sign-in."""
    header = jwt.get_unverified_header(token)
    announced = discovery.get("id_token_signing_alg_values_supported", [])
    symmetric = [algorithm for algorithm in _WITH_CLIENT_SECRET if algorithm in announced]
    if header.get("alg") in symmetric and settings.OIDC_CLIENT_SECRET:
        key, algorithms = settings.OIDC_CLIENT_SECRET, symmetric
    elif header.get("alg") in _WITH_PUBLIC_KEY:
        key, algorithms = _public_key(key_set(), header.get("kid")), _WITH_PUBLIC_KEY
    else:
        raise jwt.InvalidAlgorithmError(f"The ID token's algorithm is {header.get('alg')}")
    claims: Json = jwt.decode(
        token,
        key,
        algorithms,
        issuer=discovery["issuer"],
        audience=settings.OIDC_CLIENT_ID,
        leeway=_CLOCK_SKEW_SECONDS,
        # The nonce shows that it is fresh, whatever the provider's clock says.
        options={"require": ["exp", "sub"], "verify_iat": False},
    )
    if (issuer := claims["iss"].rstrip("/")) != settings.OIDC_ISSUER:
        raise jwt.InvalidIssuerError(f"The issuer is {issuer}, and not PORTAL_OIDC_ISSUER")
    if claims.get("azp", settings.OIDC_CLIENT_ID) != settings.OIDC_CLIENT_ID:
        raise jwt.InvalidAudienceError("The ID token was issued to another client")
    if claims.get("nonce") != nonce:
        raise jwt.InvalidTokenError("The ID token was issued for another sign-in")
    return claims | {"iss": issuer}


def _public_key(key_set: Json, key_id: str | None) -> Any:
    """A provider with one signing key need not name it."""
    for key in jwt.PyJWKSet.from_dict(key_set):
        if key.public_key_use in (None, "sig") and key_id in (None, key.key_id):
            return key.key
    raise jwt.InvalidKeyError(
        f"The provider publishes no signing key {key_id}. If this client has keys of its own, "
        "set PORTAL_OIDC_JWKS_URL"
    )
