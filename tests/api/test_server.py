"""What the server says of itself and its agents, to whom, and what it does not offer."""

import re
from importlib.metadata import version

import pytest
from langgraph_sdk.errors import NotFoundError

from agentvisor.api.routes import unoffered
from tests.api.client import body_of, refusal


def test_there_is_an_assistant_for_each_agent(client, thread):
    [found] = client.assistants.search(graph_id="ask")

    assert client.assistants.get(found["assistant_id"]) == client.assistants.get("ask") == found
    assert thread.start(found["assistant_id"], {"log": []})["graph_id"] == "ask"
    assert client.assistants.count(name="ASK_T") == 2
    assert client.assistants.count(metadata={"created_by": "me"}) == 0
    page = client.assistants.search(
        sort_by="name", sort_order="asc", limit=2, select=["name"], response_format="object"
    )
    assert page == {"assistants": [{"name": "ask"}, {"name": "ask_both"}], "next": "2"}
    with pytest.raises(NotFoundError):
        client.assistants.get("asc")


def test_an_assistant_has_a_drawing_schemas_and_subgraphs(http):
    def read(route):
        return body_of(http.get(f"/assistants/nested/{route}"))

    edges = [(edge["source"], edge["target"]) for edge in read("graph?xray=false")["edges"]]
    assert edges == [("__start__", "inner"), ("inner", "__end__")]
    assert "inner:ask" in [node["id"] for node in read("graph?xray=1")["nodes"]]
    schemas = read("schemas")
    assert list(schemas["state_schema"]["properties"]) == ["log", "gate"]
    assert list(schemas["input_schema"]["properties"]) == ["log", "gate"]
    assert list(read("subgraphs")) == ["inner"]
    assert "outer" in refusal(http.get("/assistants/nested/subgraphs/outer"), 404)


def test_info(http):
    info = body_of(http.get("/info"))

    assert info["version"] == version("agentvisor-serverless")
    assert info["langgraph_py_version"] == version("langgraph")
    assert (info["flags"]["strict_resume"], info["flags"]["crons"]) == (True, True)


def test_what_is_not_offered_says_so(http):
    for route in unoffered.routes:
        response = http.request(route.method, re.sub(r"<\w+>", "x", route.rule))
        assert "is not supported" in refusal(response, 501)


@pytest.mark.parametrize("origin", ["https://app.example", "http://localhost:3000"])
def test_a_listed_origin_may_call_and_read_errors_too(http, origin):
    asking = {
        "Origin": origin,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "x-api-key, last-event-id",
    }
    preflight = http.options("/threads/a/runs/stream", headers=asking)
    response = http.get("/threads/ghost", headers={"Origin": origin})

    assert preflight.status_code == 200
    assert preflight.headers["Access-Control-Allow-Headers"] == "x-api-key, last-event-id"
    for each in preflight, response:
        assert each.headers["Access-Control-Allow-Origin"] == origin
    assert "Content-Location" in response.headers["Access-Control-Expose-Headers"]


@pytest.mark.parametrize("origin", ["https://app.example.test", "https://a.pages.example"])
def test_with_no_key_a_pattern_does_not_let_a_page_in(http, origin):
    assert http.get("/ok", headers={"Origin": origin}).status_code == 403


def test_a_response_never_holds_text_that_a_client_cannot_parse(http, client):
    thread = body_of(http.post("/threads", content=rb'{"metadata": {"a": "b\ud800c"}}'))

    assert client.threads.get(thread["thread_id"])["metadata"] == {"a": "b?c"}
