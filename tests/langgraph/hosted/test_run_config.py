"""The expected values are those that `langgraph dev` gives."""

from dataclasses import dataclass
from typing import TypedDict

import pytest
from langgraph_sdk.auth.types import BaseUser
from pydantic import BaseModel, Field

from agentvisor.langgraph.hosted.run_config import AuthUser, context_for
from agentvisor.model.access.users import User
from agentvisor.model.runs import RunSpec


@dataclass
class Data:
    model: str = "small"


class Model(BaseModel, extra="forbid"):
    model: str = Field("small", alias="modelName")


class Keys(TypedDict, total=False):
    model: str


@dataclass
class Required:
    model: str
    limit: int


def spec(**fields):
    return RunSpec(agent="agent", **fields)


@pytest.mark.parametrize(
    ("schema", "given", "expected"),
    [
        (Data, None, Data()),
        (Data, {"model": "big", "extra": 1}, Data("big")),
        (Model, None, Model()),
        (Model, {"modelName": "big", "extra": 1}, Model(modelName="big")),
        (Keys, None, None),
        (Keys, {"model": "big", "extra": 1}, {"model": "big"}),
        (None, None, None),
        (None, {"extra": 1, "langgraph_auth_user_id": "root"}, {"extra": 1}),
        (Required, None, None),
    ],
)
def test_a_context_is_fitted_to_its_schema(schema, given, expected):
    assert context_for(schema, spec(context=given)) == expected
    assert context_for(schema, spec(config={"configurable": given})) == expected


def test_a_context_that_lacks_a_required_field_names_it():
    with pytest.raises(TypeError, match="limit"):
        context_for(Required, spec(context={"model": "big"}))


def test_a_user_reads_as_an_object_and_as_a_dict():
    user = AuthUser.of(User(identity="ann", extras={"team": "risk", "identity": "root"}))
    expected = {
        "identity": "ann",
        "is_authenticated": True,
        "display_name": "ann",
        "permissions": [],
        "team": "risk",
    }
    assert dict(user) == user.dict() == user.model_dump() == expected
    assert (user.identity, user.team, user.get("absent")) == ("ann", "risk", None)
    assert not hasattr(user, "absent")
    assert all(hasattr(user, name) for name in vars(BaseUser) if name[0] != "_")
