"""The main job over HTTP, with the log in S3."""

import boto3
import pytest

from agentvisor.local.demo import job
from agentvisor.local.demo.bank import Bank
from tests.api.client import Thread, body_of, kinds
from tests.support import is_alive
from tests.support.stack import DevStack

pytestmark = pytest.mark.slow


def test_an_agent_survives_a_kill_sleeps_through_a_restart_and_is_approved(s3_url, tmp_path):
    saboteur = job.Saboteur()
    stack = DevStack(job.CONFIG.parent, tmp_path, env={"AGENTVISOR_STORAGE_URL": s3_url})

    with Bank(before_reply=saboteur) as bank:
        with stack:
            thread = Thread.create(stack.http)
            night = thread.join(body_of(thread.post("/runs", job.run_request(bank.url))))

            assert (night["status"], kinds(night)) == ("success", ["crash", "paused"])
            assert "SIGKILL" in night["attempts"][0]["reason"]
            assert job.audit(bank.ledger, approved=False) == []
            agents = {call.pid for call in bank.ledger.calls}
            assert len(agents) == 2
            assert not any(map(is_alive, agents))
            asleep = thread.read()
            assert asleep["status"] == "interrupted"

        with stack:
            assert thread.read() == asleep
            morning = thread.join(body_of(thread.post("/approve", {"approved": True}), 202))

            assert (morning["status"], kinds(morning)) == ("success", ["finished"])
            assert thread.read()["status"] == "idle"
            values = thread.read("/state")["values"]
            assert (values["blocked"], values["closed"]) == (list(job.CARDS), True)

    assert job.audit(bank.ledger, approved=True) == []
    killed, repeated = [call for call in bank.ledger.calls if call.subject == job.FATAL_CARD]
    assert killed.key == repeated.key
    assert killed.pid == saboteur.victim != repeated.pid

    bucket, prefix = s3_url.removeprefix("s3://").split("/")
    assert boto3.client("s3").list_objects_v2(Bucket=bucket, Prefix=prefix)["KeyCount"] > 20
    assert not list(tmp_path.glob("blobs/*"))
