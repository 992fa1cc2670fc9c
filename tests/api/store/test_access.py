"""The routes under a project's auth handler, and over the store that `store.path` names."""

import json
from types import SimpleNamespace

import pytest

from agentvisor.api import items
from agentvisor.api.auth.caller import Caller
from agentvisor.api.routes import store as routes
from agentvisor.api.schemas import store as bodies
from agentvisor.langgraph.store import hosted
from agentvisor.model.access.filters import MetadataFilter
from agentvisor.model.access.users import User
from agentvisor.model.errors import ForbiddenError
from agentvisor.model.guest_calls import STORE_CONFIG, Answer
from agentvisor.project.config import Project
from agentvisor.store.store import Store
from agentvisor.threads.agents import Agents
from tests.support.logs import MemoryStore

OWN_STORE = """
from contextlib import asynccontextmanager
from langgraph.store.sqlite import AsyncSqliteStore

@asynccontextmanager
async def open_store():
    async with AsyncSqliteStore.from_conn_string("items.db") as store:
        await store.setup()
        yield store
"""


class Guest:
    """Answers in this process, through JSON."""

    def __init__(self, project):
        self.project, self.anonymous = project, self

    def ask(self, query):
        if query.name == STORE_CONFIG:
            return Answer(value=self.project.section("store"))
        value = hosted.answer(self.project, query.name, json.loads(json.dumps(query.arguments)))
        return Answer(value=json.loads(json.dumps(value)))


@pytest.fixture(params=[{}, {"path": "./own_store.py:open_store"}], ids=["bucket", "store.path"])
def call(request, tmp_path, monkeypatch):
    (tmp_path / "own_store.py").write_text(OWN_STORE)
    project = Project(tmp_path, {}, (), {}, {"store": request.param})
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("agentvisor.project.config.current", project)
    store, guest = Store(MemoryStore()), Guest(project)
    monkeypatch.setattr(items, "_shared_store", lambda: store)

    def call(view, body, handler=lambda action, value: None):
        def authorize(resource, action, value):
            return MetadataFilter(handler(action, value) or {})

        response = view(
            SimpleNamespace(authorize=authorize, caller=Caller(None), agents=guest), body
        )
        return json.loads(response.body or "null")

    return call


def put(call, *namespace, handler=lambda *_: None, **value):
    call(routes.put_item, bodies.ItemPut(namespace=namespace, key="k", value=value), handler)


def test_a_handler_moves_every_call_under_its_prefix(call):
    actions = []

    def as_ann(action, value):
        actions.append(action)
        value["namespace"] = ("ann", *(value["namespace"] or ()))

    put(call, "anna", "notes", by="anna")
    put(call, "notes", handler=as_ann, by="ann")
    item = call(routes.get_item, bodies.ItemOptions(namespace="notes", key="k"), as_ann)
    assert (item["namespace"], item["value"]) == (["ann", "notes"], {"by": "ann"})
    assert call(routes.search_items, bodies.ItemSearch(), as_ann) == {
        "items": [item | {"score": None}]
    }
    listed = call(routes.list_namespaces, bodies.NamespaceSearch(), as_ann)
    assert listed == {"namespaces": [["ann", "notes"]]}
    call(routes.delete_item, bodies.ItemRef(namespace=["notes"], key="k"), as_ann)

    assert actions == ["put", "get", "search", "list_namespaces", "delete"]
    assert [i["value"] for i in call(routes.search_items, bodies.ItemSearch())["items"]] == [
        {"by": "anna"}
    ]


def test_a_handlers_filter_narrows_a_search_beside_the_callers_own(call):
    for label, owner, number in ("a", "ann", 1), ("b", "ann", 2), ("c", "bob", 1):
        put(call, label, owner=owner, n=number)
    found = call(
        routes.search_items, bodies.ItemSearch(filter={"n": 1}), lambda *_: {"owner": "ann"}
    )
    assert [item["namespace"] for item in found["items"]] == [["a"]]


@pytest.mark.parametrize("call", [{}], indirect=True)
def test_a_handler_that_guards_one_namespace_stops_the_erasure_of_its_parent(call):
    def guard(action, value):
        if "locked" in value["namespace"]:
            raise ForbiddenError("locked")

    put(call, "ann")
    put(call, "ann", "locked")
    with pytest.raises(ForbiddenError):
        call(routes.erase_namespace, bodies.NamespaceRef(namespace=["ann"]), guard)
    assert len(call(routes.search_items, bodies.ItemSearch())["items"]) == 2


def test_the_guest_is_asked_for_the_stores_settings_once_for_all_users(monkeypatch):
    asked = []
    monkeypatch.setattr(Agents, "ask", lambda _, query: asked.append(query) or Answer(value={}))
    monkeypatch.setattr(items, "_shared_store", lambda: Store(MemoryStore()))
    agents = Agents(services=None)
    for name in "ann", "ann", "bob":
        items.open_items(agents.asked_by(User(identity=name)))
    assert [query.name for query in asked] == [STORE_CONFIG]
