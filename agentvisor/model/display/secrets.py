"""Telling, by its name, that a config value should not be kept or shown."""

import re

_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|credential|cookie|authorization|bearer|apikey|connection.?string"
    r"|(^|_)(key|token|jwt|auth|dsn|pwd)(_|$)"
)
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]")
_URL_WITH_PASSWORD = re.compile(r"[a-z][a-z0-9+.-]{0,30}://[^/:@\s]*:[^/@\s]+@")


def is_secret(name: str, value: object) -> bool:
    if not isinstance(value, str):  # so `max_token` stays
        return False
    words = _WORD_BREAK.sub("_", name).lower()
    return bool(_SECRET_NAME.search(words) or _URL_WITH_PASSWORD.match(value))
