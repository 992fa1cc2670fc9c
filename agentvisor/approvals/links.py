"""Signed links. Each is good for one question, one person and a limited time."""

import time
from datetime import UTC, datetime
from typing import NamedTuple

from agentvisor.aws import secret_versions
from agentvisor.model.errors import ConfigError, ForbiddenError
from agentvisor.model.settings import ApprovalSettings

PATH = "/approval-link"
KEY_PREFIX = "avlink_"
_ALGORITHM = "HS256"
_MIN_KEY_CHARACTERS = 32


class Link(NamedTuple):
    thread_id: str
    question: str
    """The entry that it has in the index, which no later question under the same id has."""
    person: str


def sign(settings: ApprovalSettings, link: Link) -> tuple[str, datetime]:
    """The link's URL, and when it expires."""
    import jwt  # slow to import, and most workers sign nothing

    expires = int(time.time() + settings.link_ttl)
    claims = {"aud": PATH, "exp": expires, "for": link}
    token = jwt.encode(claims, _keys(settings)[0], _ALGORITHM)
    return f"{settings.base_url}{PATH}?token={token}", datetime.fromtimestamp(expires, UTC)


def verify(settings: ApprovalSettings, token: str) -> Link:
    import jwt

    for key in _keys(settings) if settings.link_secret and token.isascii() else ():
        try:
            claims = jwt.decode(
                token, key, [_ALGORITHM], audience=PATH, options={"require": ["exp"]}
            )
        except jwt.ExpiredSignatureError:
            raise ForbiddenError("this link has expired") from None
        except jwt.PyJWTError:
            continue
        return Link(*claims["for"])
    raise ForbiddenError("this link has been altered or cut short, or its key has been retired")


def _keys(settings: ApprovalSettings) -> list[str]:
    """The first signs. The setting lists them, or names a secret whose last two versions count."""
    secret = str(settings.link_secret)
    is_given = secret.startswith(KEY_PREFIX)
    keys = [key.strip() for key in (secret.split(",") if is_given else secret_versions(secret))]
    if any(len(key.removeprefix(KEY_PREFIX)) < _MIN_KEY_CHARACTERS for key in keys):
        raise ConfigError(f"a key in approvals.link_secret needs {_MIN_KEY_CHARACTERS} characters")
    return keys
