"""Traces, as an OTLP receiver on loopback gets them."""

import subprocess
import sys
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.adapters.agent_driver import AgentDriver, stack_for
from tests.api.client import body_of, kinds
from tests.support import wait_for
from tests.support.fake_server import Response, Server

CALLER = "b7ad6b7169203331"


@pytest.fixture(scope="module")
def received():
    return []


@pytest.fixture(scope="module")
def stack(tmp_path_factory, received):
    stack = stack_for(tmp_path_factory.mktemp("traced"), Path(__file__).with_name("project"))
    with Server(lambda request: received.append(request.body) or Response(200)) as receiver:
        stack.extra_env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_SDK_DISABLED": ""}
        with stack:
            yield stack


def spans_in(received):
    batches = (ExportTraceServiceRequest.FromString(body) for body in list(received))
    scopes = (s for batch in batches for each in batch.resource_spans for s in each.scope_spans)
    return sorted((span for s in scopes for span in s.spans), key=lambda s: s.start_time_unix_nano)


def outline(spans, parent):
    """Nested lists of names, less the commits."""
    children = [span for span in spans if span.parent_span_id == parent and span.name != "commit"]
    return [[span.name, *outline(spans, span.span_id)] for span in children]


def value(span, key):
    return next(each.value.string_value for each in span.attributes if each.key == key)


@pytest.mark.parametrize(("agent", "trace_id"), [("graph", "a" * 32), ("function", "b" * 32)])
def test_a_run_is_a_trace_that_links_across_a_pause(stack, received, agent, trace_id):
    driver, attempt = AgentDriver(stack, agent), f"invoke_agent {agent}"
    driver.trap("draft", "kill")
    body = {"assistant_id": agent, "input": driver.prompt("a secret")}
    headers = {"traceparent": f"00-{trace_id}-{CALLER}-01"}
    first = driver.join(body_of(driver.post("/runs", body, headers=headers)))
    assert kinds(first) == ["crash", "paused"], first
    second = driver.wake("/approve", "a secret")

    def attempts():
        return [span for span in spans_in(received) if span.name == attempt]

    wait_for(lambda: len(attempts()) == 3)
    spans = spans_in(received)
    research, draft, pay = ([f"step {n}", [f"own {n}"]] for n in ("research", "draft", "pay"))
    ours = [span for span in spans if span.trace_id.hex() == trace_id]
    assert outline(ours, bytes.fromhex(CALLER)) == [
        [
            "POST /threads/{thread_id}/runs",
            [f"run {agent}", [attempt, research], [attempt, draft, ["step pay"]]],
        ]
    ]
    crashed, paused, finished = attempts()
    assert [value(s, "agentvisor.ending") for s in attempts()] == ["crash", "paused", "finished"]
    assert [bool(span.status.code) for span in attempts()] == [True, False, False]
    assert any(span.name == "commit" and span.parent_span_id == paused.span_id for span in spans)

    [run] = [span for span in spans if span.span_id == finished.parent_span_id]
    assert value(run, "agentvisor.run_id") == second["run_id"]
    assert run.trace_id != crashed.trace_id
    assert [link.span_id for link in run.links] == [crashed.parent_span_id]
    assert outline(spans, finished.span_id) == [pay]
    assert not any(b"secret" in body for body in received)


def test_an_error_is_traced_by_its_type_alone(stack, received):
    driver = AgentDriver(stack, "graph")
    driver.trap("research", "raise")
    driver.order("tea")
    failed = wait_for(
        lambda: [s for s in spans_in(received) if s.name[:4] == "step" and s.status.code]
    )
    assert [(value(s, "error.type"), s.status.message, list(s.events)) for s in failed] == [
        ("RuntimeError", "", [])
    ]


def test_with_no_endpoint_nothing_of_opentelemetry_is_imported():
    script = """
import sys, functions.api, functions.guest, functions.worker
from agentvisor import tracing
with tracing.step("one"):
    tracing.flush()
print([name for name in sys.modules if name.startswith("opentelemetry")])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
