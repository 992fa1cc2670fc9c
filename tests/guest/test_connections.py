"""Connections that drop, and replies that come too late."""

import threading

import pytest

from agentvisor.model.settings import FunctionSettings
from agentvisor.storage.log.segment import SEGMENTS
from agentvisor.temporal.invoker import Functions, InvokeError
from tests.api.client import kinds
from tests.guest.rig import Rig
from tests.support.fake_server import Response, Server
from tests.support.proxy import proxy_to
from tests.support.servers import fresh_s3_url


def test_a_save_whose_connection_drops_is_stored_once(
    temporal_address, s3_endpoint, tmp_path, monkeypatch
):
    doomed, dropped = threading.Event(), []

    def drop_one_reply(request):
        if request.method == "PUT" and SEGMENTS in request.path and doomed.is_set():
            doomed.clear()
            dropped.append(request.path)
            raise ConnectionResetError

    with proxy_to(s3_endpoint, drop_one_reply) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", proxy.url)
        monkeypatch.setenv("AGENTVISOR_STORAGE_URL", fresh_s3_url())
        with Rig(temporal_address, tmp_path) as rig:
            thread = rig.thread()
            run = thread.start("gated", {"log": []})
            thread.await_effect("waiting")
            doomed.set()
            thread.open_gate()

            assert kinds(thread.join(run)) == ["finished"]
            assert dropped
            assert thread.effects() == ["one", "waiting", "two"]
            assert thread.log() == ["one", "through", "two"]


def test_a_call_that_outlasts_the_read_timeout_runs_once(monkeypatch):
    calls, given_up = [], threading.Event()

    def slow_function(request):
        calls.append(request)
        given_up.wait(60)
        return Response(200, b"{}")

    monkeypatch.setattr("agentvisor.temporal.invoker._CALL_SECONDS", 1)
    with Server(slow_function) as server:
        with pytest.raises(InvokeError, match="timeout"):
            Functions(FunctionSettings(guest="guest", endpoint=server.url)).ask_guest({})
        given_up.set()
    assert len(calls) == 1
