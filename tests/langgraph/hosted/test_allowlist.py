from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from agentvisor.langgraph.hosted.allowlist import Serializer
from agentvisor.project.serde import SerdeConfig

URL = urlsplit("https://example.com")


@dataclass
class Own:
    number: int


class Dangerous:
    """Saved as a model is, and not a data class."""

    def model_dump(self):
        return {}


def reloaded(value, strict=True, **section):
    config = SerdeConfig(**section)
    serde = Serializer(config, [Path(__file__).parent], strict=strict)
    serde = serde.with_msgpack_allowlist(config.listed_classes)
    return serde.loads_typed(serde.dumps_typed(value))


@pytest.mark.parametrize(
    ("options", "rebuilt"),
    [
        ({}, ["Own", "dict", "dict"]),
        ({"allowed_msgpack_modules": None}, ["dict", "dict", "dict"]),
        (
            {"allowed_msgpack_modules": [["urllib.parse", "SplitResult"]]},
            ["dict", "SplitResult", "dict"],
        ),
        (
            {"allowed_msgpack_modules": [["urllib", "parse", "SplitResult"]]},
            ["dict", "SplitResult", "dict"],
        ),
        ({"allowed_msgpack_modules": True}, ["Own", "SplitResult", "Dangerous"]),
        ({"strict": False}, ["Own", "SplitResult", "Dangerous"]),
    ],
)
def test_which_classes_are_rebuilt(options, rebuilt):
    values = reloaded([Own(1), URL, Dangerous()], **options)
    assert [type(value).__name__ for value in values] == rebuilt


def test_pickle_is_used_only_when_asked_for():
    assert reloaded(Fraction(1, 3), pickle_fallback=True) == Fraction(1, 3)
    with pytest.raises(TypeError):
        reloaded(Fraction(1, 3))


def test_a_listed_class_is_rebuilt_from_json():
    stored = b'{"lc": 2, "type": "constructor", "id": ["fractions", "Fraction"], "args": [1, 3]}'
    config = SerdeConfig(allowed_json_modules=[["fractions", "Fraction"]])
    assert Serializer(config, [], strict=True).loads_typed(("json", stored)) == Fraction(1, 3)
