"""Bearer tokens, checked against the keys that an OIDC issuer publishes."""

import json
import logging
import threading
from http.client import HTTPException
from typing import Any
from urllib.request import urlopen

import jwt
from cachetools import TTLCache, cachedmethod
from starlette.requests import HTTPConnection

from agentvisor.api.auth.caller import Caller, UnauthenticatedError
from agentvisor.model.access.users import User, owner_of
from agentvisor.model.clock import now
from agentvisor.model.errors import UnavailableError
from agentvisor.model.setting_types import is_safe_url
from agentvisor.model.settings import AuthSettings

# Never a shared secret: anyone can read the issuer's keys.
ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)]
RECHECK_SECONDS = 5.0
"""An unknown key id may be a new one. This bounds the fetches that strangers can cause."""
_GROUP_CLAIMS = ("groups", "cognito:groups", "roles", "permissions")
_FETCH_SECONDS = 5
_TRUST_SECONDS = 300
_CLOCK_SKEW_SECONDS = 30

logger = logging.getLogger(__name__)


class Tokens:
    def __init__(self, settings: AuthSettings) -> None:
        self._issuer = str(settings.jwt_issuer)
        self._audience = settings.jwt_audience
        self._settings = settings
        self._discovered: TTLCache[Any, jwt.PyJWKClient] = TTLCache(1, _TRUST_SECONDS, now)
        self._discovering = threading.Lock()

    def identify(self, request: HTTPConnection) -> Caller:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.isascii():
            raise UnauthenticatedError("send a token as Authorization: Bearer TOKEN", "Bearer")
        claims = self._verified(token.strip())
        subject = claims["sub"]
        # Cognito's access tokens have no `aud`, and name the app client instead.
        audience = claims.get("aud", claims.get("client_id"))
        if self._audience not in (audience if isinstance(audience, list) else [audience]):
            raise _refused("it is for another audience")
        if not subject:
            raise _refused("it names no subject")
        email = claims.get("email") if claims.get("email_verified") in (True, "true") else None
        user = User(
            identity=subject,
            permissions=tuple(map(str, _scopes(claims))),
            owner=owner_of(self._issuer, subject),
            groups=_groups(claims),
            email=email if isinstance(email, str) else None,
        )
        return Caller.of(user, self._settings)

    def _verified(self, token: str) -> dict[str, Any]:
        try:
            return jwt.decode(
                token,
                self._key(jwt.get_unverified_header(token).get("kid", "")),
                ALGORITHMS,
                issuer=self._issuer,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iss", "sub"], "verify_aud": False},
            )
        except jwt.ExpiredSignatureError:
            raise _refused("it has expired") from None
        except jwt.InvalidIssuerError:
            raise _refused("it is from another issuer") from None
        except jwt.MissingRequiredClaimError as error:
            raise _refused(f"it has no {error.claim} claim") from None
        except jwt.PyJWTError:
            raise _refused("it is malformed, not yet valid, or not signed by the issuer") from None

    def _key(self, key_id: str) -> jwt.PyJWK:
        try:
            self._keys.get_signing_keys()  # if there are none, the fault is not the caller's
            return self._find(key_id)
        except (OSError, HTTPException, ValueError, jwt.PyJWTError) as error:
            logger.error("the keys of %s cannot be read: %s", self._issuer, str(error))
            raise UnavailableError("the token cannot be checked just now") from None

    def _find(self, key_id: str) -> jwt.PyJWK:
        try:
            return self._keys.get_signing_key(key_id)
        except jwt.PyJWKClientConnectionError:
            raise
        except jwt.PyJWKClientError:
            raise _refused("the issuer does not publish the key that signed it") from None

    @property
    @cachedmethod(lambda self: self._discovered, lock=lambda self: self._discovering)
    def _keys(self) -> jwt.PyJWKClient:
        """PyJWT's own cache goes by a clock that may stop while a sandbox is frozen."""
        return discover_keys(self._issuer)


def discover_keys(issuer: str) -> jwt.PyJWKClient:
    url = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
    with urlopen(url, timeout=_FETCH_SECONDS) as response:
        document = json.load(response)
    if not isinstance(document, dict) or document.get("issuer") != issuer:
        raise ValueError(f"{url} does not name {issuer} as its issuer")
    if not is_safe_url(keys_url := str(document.get("jwks_uri"))):
        raise ValueError(f"{url} gives no https jwks_uri")
    return jwt.PyJWKClient(keys_url, timeout=_FETCH_SECONDS, cooldown_duration=RECHECK_SECONDS)


def _scopes(claims: dict[str, Any]) -> list[str]:
    given = claims.get("scope") or claims.get("scp")
    return given.split() if isinstance(given, str) else given if isinstance(given, list) else []


def _groups(claims: dict[str, Any]) -> tuple[str, ...]:
    given = (claims.get(name) for name in _GROUP_CLAIMS)
    listed = (each if isinstance(each, list) else [each] for each in given)
    return tuple(name for names in listed for name in names if isinstance(name, str))


def _refused(why: str) -> UnauthenticatedError:
    return UnauthenticatedError(f"the token is refused: {why}", 'Bearer error="invalid_token"')
