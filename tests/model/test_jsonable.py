import json
from datetime import UTC, datetime
from typing import Any

import pytest
from pydantic import BaseModel, Field, RootModel, SecretStr, computed_field, field_serializer
from pydantic.dataclasses import dataclass

from agentvisor.model.display.jsonable import jsonable


class Card(BaseModel):
    number: str = "4242"
    pin: str = Field("1", exclude=True)
    key: SecretStr = SecretStr("k")
    at: datetime = datetime(2030, 1, 1, tzinfo=UTC)
    rate: float = float("nan")
    more: Any = None

    @field_serializer("number", when_used="json")
    def mask(self, number):
        return "****"

    @computed_field
    def digits(self) -> int:
        return len(self.number)


@dataclass
class Login:
    name: str
    password: str = Field(exclude=True)


@pytest.mark.parametrize("model", [Card(), Card(more=[Card()]), RootModel[list[Card]]([Card()])])
def test_a_model_shows_as_its_own_json(model):
    assert jsonable({"in": [model]}) == {"in": [json.loads(model.model_dump_json())]}


def test_a_pydantic_dataclass_hides_what_it_excludes():
    assert jsonable(Login("ann", "secret")) == {"name": "ann"}


@pytest.mark.parametrize(("value", "shown"), [(b"\xff", "/w=="), (range(2), "range(0, 2)")])
def test_a_value_that_json_lacks_unmasks_nothing_else(value, shown):
    assert jsonable(Card(more=value)) == jsonable(Card()) | {"more": shown}
