"""Schemathesis, against the document that the server gives. `EXAMPLES=200` looks harder."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from agentvisor.api.routes import catalog
from tests.api.client import Thread
from tests.support.front import front_door

EXAMPLES = int(os.environ.get("EXAMPLES", "2"))


@pytest.fixture(scope="module")
def schema(stack):
    """With no host that a made-up webhook could name."""
    with front_door(stack, {"AGENTVISOR_WEBHOOKS_ALLOWED_HOSTS": ","}) as url:
        yield schemathesis.openapi.from_url(f"{url}/openapi.json", timeout=60)


@pytest.fixture(scope="module")
def real(stack):
    """Random ids are all 404s, so each case is also sent with ids that exist."""
    thread = Thread.create(stack.http)
    run = thread.run("steps", {"log": []}, stream_resumable=True)
    return {"thread_id": thread.id, "run_id": run["run_id"], "assistant_id": "steps"}


def test_the_document_is_valid_and_has_every_route(schema):
    schema.validate()
    assert len(list(schema.get_all_operations())) == len(catalog.routes) - 1  # not its own


@pytest.mark.timeout(150 * EXAMPLES)
@pytest.mark.slow
def test_no_request_is_a_server_error(schema, real):
    operations = [result.ok() for result in schema.get_all_operations()]
    for operation in sorted(operations, key=lambda each: each.method.upper() == "DELETE"):
        modes = [operation.as_strategy(generation_mode=mode) for mode in GenerationMode]

        @settings(
            max_examples=EXAMPLES,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(st.one_of(modes))
        def check(case):
            if isinstance(case.body, dict) and "after_seconds" in case.body:
                case.body["after_seconds"] = 0  # or a wait would be as long
            _send(case)
            if _aim(case, real):
                _send(case)

        check()


def _aim(case, real):
    places = [each for each in (case.path_parameters, case.body) if isinstance(each, dict)]
    for place in places:
        place.update({name: real[name] for name in real.keys() & place.keys()})
    return any(real.keys() & place.keys() for place in places)


def _send(case):
    response = case.call(timeout=60)
    if response.status_code == 501:  # the document marks these fields
        assert "not supported" in response.json()["detail"]
    else:
        assert response.status_code < 500, f"{case.as_curl_command()}\n{response.text}"
    if response.content and "json" in response.headers["content-type"][0]:
        response.json()
