"""One stack's life, in order: built, deployed, used, redeployed, maintained, audited, deleted.

No worker runs but the stack's own function.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase

import psutil
import pytest

from agentvisor.local.demo import job
from agentvisor.local.demo.bank import Bank
from agentvisor.model.metrics import Metric
from agentvisor.storage.keys import thread_prefix
from infra.__main__ import main as build
from infra.interpreter import lambda_python
from tests.api.client import Thread, body_of, kinds, refusal
from tests.deploy.deployed.cloud import ROOT
from tests.deploy.deployed.conftest import DOTENV_KEY, MODEL_KEY, TEMPORAL_KEY
from tests.deploy.template import Template
from tests.support import wait_for

ELF_AARCH64 = 183
FUNCTIONS = ["api", "worker", "guest", "guest-failure", "compaction", "retention"]


def test_sam_finds_the_template_valid(cloud):
    arguments = ["--lint", "--template-file", ROOT / "template.yaml"]
    assert "is a valid SAM Template" in cloud.sam("validate", *arguments)


def test_the_project_is_in_the_guest_alone_and_its_dotenv_is_nowhere(build_dir):
    def bundles_with(pattern):
        return {path.relative_to(build_dir).parts[0] for path in build_dir.glob(pattern)}

    assert bundles_with("*/project/probes.py") == {"GuestFunction"}
    assert bundles_with("**/inflection") == bundles_with("*/langgraph") == {"GuestFunction"}
    assert not bundles_with("*/python/langgraph")
    assert not bundles_with("**/.env")


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_bundle_is_whole_and_compiled(build_dir, function):
    """ministack's own packages could otherwise stand in for one that is missing."""
    path = [build_dir / f"{function.title().replace('-', '')}Function"]
    path += [] if function == "guest" else [build_dir / "RuntimeLayer/python"]
    modules = f"functions.{function.replace('-', '_')}, agentvisor.storage.blobs.s3"
    modules += ", agentvisor.guest.agent.process" if function == "guest" else ""
    modules += ", agentvisor.api.auth.tokens" if function == "api" else ""
    script = f"import sys; sys.path[:0] = {list(map(str, path))}; import {modules}"
    command = [lambda_python(), "-ISBv", "-c", script]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
    loaded = re.findall(f"# code object from '?({re.escape(str(build_dir))}[^'\n]*)", result.stderr)
    assert len(loaded) > 100
    assert [file for file in loaded if not file.endswith(".pyc")] == []


def test_the_default_agent_becomes_an_image_context_for_arm64(tmp_path, monkeypatch):
    monkeypatch.setattr("infra.packages.compile_bytecode", lambda *_: None)  # slow, and seen above
    build(["image", str(tmp_path)], standalone_mode=False)
    template = json.loads((tmp_path / "template.json").read_text())
    docker = template["Resources"]["GuestFunction"]["Metadata"]
    context = tmp_path / docker["DockerContext"]
    assert "COPY bundle/" in (context / docker["Dockerfile"]).read_text()
    assert (context / "bundle/project/agent.py").is_file()
    assert {library.read_bytes()[18] for library in context.rglob("*.so")} == {ELF_AARCH64}
    shutil.rmtree(context)


def test_the_api_has_no_stage_but_the_throttled_and_logged_one(cloud, stack):
    stages = cloud.client("apigateway").get_stages(restApiId=stack.api_id)["item"]
    assert [stage["stageName"] for stage in stages] == ["v1"]


def test_a_call_without_the_key_is_refused(stack):
    with stack.http() as http:
        assert http.get("/ok").status_code == 200
        assert "x-api-key" in refusal(http.post("/threads", json={}), 401)
        assert "wrong" in refusal(http.post("/threads", headers={"x-api-key": "guess"}), 401)


def test_the_agent_has_its_packages_and_its_secret_and_no_other(http):
    thread = Thread.create(http)
    assert thread.run("report", {})["status"] == "success"
    report = thread.read()["values"]
    assert report["plural"] == "octopi"
    assert report["environment"]["MODEL_KEY"] == MODEL_KEY
    assert DOTENV_KEY not in json.dumps(report)
    assert not [name for name in report["environment"] if name.startswith("TEMPORAL_")]


def test_an_agent_calls_the_api_with_no_key(http):
    thread = Thread.create(http)
    thread.run("call_back", thread.id)
    assert thread.read()["values"] == "busy"


def test_a_graph_and_the_routes_share_a_store_that_can_be_erased(stack, http):
    assert Thread.create(http).run("remember", {"text": "tea"})["status"] == "success"
    item = {"namespace": ["memories", "ada"], "key": "by route", "value": {"text": "jazz"}}
    assert http.put("/store/items", json=item).status_code == 204

    def ranked(query):
        found = body_of(http.post("/store/items/search", json={"query": query}))
        return [each["key"] for each in found["items"]]

    assert (ranked("tea"), ranked("jazz")) == (["by graph", "by route"], ["by route", "by graph"])
    erased = http.request("DELETE", "/store/namespaces", json={"namespace": ["memories"]})
    assert (body_of(erased), ranked("tea")) == ({"erased": 1}, [])
    assert (len(stack.objects("store/logs/")), stack.objects("store/names/")) == (1, set())


def test_an_agent_survives_a_kill_sleeps_through_a_redeploy_and_is_approved(cloud, stack, http):
    with Bank(before_reply=job.Saboteur()) as bank:
        thread = Thread.create(http)
        night = thread.join(body_of(thread.post("/runs", job.run_request(bank.url))))
        assert (night["status"], kinds(night)) == ("success", ["crash", "paused"])
        assert job.audit(bank.ledger, approved=False) == []
        asleep, before, key = thread.read(), stack.functions(), stack.api_key
        assert asleep["status"] == "interrupted"

        stack.wait_until_idle("worker")
        command = [sys.executable, "-m", "agentvisor", "check", "--json", "--stack", stack.name]
        env, project = os.environ | cloud.variables, stack.build_dir.with_name("my agent")
        report = json.loads(subprocess.check_output(command, env=env, cwd=project))
        assert (report["checked"] > 0, report["refused"]) == (True, [])
        (stack.build_dir / "GuestFunction/project/release.txt").write_text("the second")
        stack.deploy(Settings="retention.idle_ttl=1s")
        guest = stack.outputs["GuestFunction"]
        assert stack.functions()[guest]["CodeSha256"] != before[guest]["CodeSha256"]
        assert (thread.read(), stack.api_key) == (asleep, key)

        with stack.http() as stranger:
            refusal(stranger.post(f"{thread.path}/approve", json={"approved": True}), 401)
        morning = thread.join(body_of(thread.post("/approve", {"approved": True}), 202))
        assert (morning["status"], kinds(morning)) == ("success", ["finished"])
        values = thread.read("/state")["values"]
        assert (values["blocked"], values["closed"]) == (list(job.CARDS), True)
    assert job.audit(bank.ledger, approved=True) == []


def test_a_lost_guest_and_a_finished_one_each_wake_the_worker(stack, http, tmp_path):
    def agents():
        return [int(path.stem) for path in tmp_path.glob("*.pid")]

    thread = Thread.create(http)
    run = thread.start("linger", str(tmp_path))
    [agent] = wait_for(agents)
    stack.wait_until_idle("worker")
    os.kill(psutil.Process(agent).parent().ppid(), signal.SIGKILL)  # past the fork server

    wait_for(lambda: len(agents()) == 2, what="the restart")
    assert stack.invocations("guest-failure") == 1
    stack.wait_until_idle("worker")
    (tmp_path / "go").touch()
    run = thread.join(run)
    assert (run["status"], kinds(run)[1:]) == ("success", ["finished"])


def test_a_worker_that_runs_out_of_time_is_followed_by_another(stack):
    stack.wait_until_idle("worker")  # or this one would not hold the lease
    before = stack.invocations("worker")
    assert stack.invoke("worker", {"wake": True, "clock": [1000]}) == {"polled": True}
    wait_for(lambda: stack.invocations("worker") >= before + 2, what="the next worker")


def test_a_cron_fires_while_the_worker_sleeps(stack, http):
    thread = Thread.create(http)
    assistant = body_of(http.post("/assistants", json={"graph_id": "hoard"}))["assistant_id"]
    assert body_of(http.patch(f"/assistants/{assistant}", json={"name": "b"}))["version"] == 2
    fields = {"assistant_id": assistant, "schedule": "0 0 1 1 *", "input": {"size": 4}}
    cron = body_of(thread.post("/runs/crons", fields | {"enabled": False}))
    stack.wait_until_idle("worker")
    soon = datetime.now(UTC) + timedelta(seconds=15)
    once = {"schedule": f"{soon:%M %H %d %m} * {soon:%S}", "enabled": True}
    body_of(http.patch(f"/runs/crons/{cron['cron_id']}", json=once))

    # The event is the one-minute schedule's, with no wake-up in it.
    [run] = wait_for(lambda: stack.invoke("worker") and thread.read("/runs"), timeout=180)

    assert thread.join(run)["status"] == "success"
    assert run["metadata"]["cron_id"] == cron["cron_id"]
    assert http.delete(thread.path).is_success
    refusal(http.get(f"/runs/crons/{cron['cron_id']}"), 404)
    assert http.delete(f"/assistants/{assistant}").is_success


def doctor(cloud, stack, *options):
    command = [sys.executable, "-m", "agentvisor", "doctor", "--stack", stack.name, *options]
    env = os.environ | cloud.variables | {"SSL_CERT_FILE": cloud.authority}
    result = subprocess.run(command, env=env, cwd=cloud.folder, capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def verdicts(output):
    return Counter(line.split()[0] for line in output.splitlines() if not line.startswith(" "))


def test_the_live_probe_passes_and_cleans_up(cloud, stack, http):
    threads = body_of(http.post("/threads/count", json={}))
    status, output = doctor(cloud, stack, "--live", "--url", str(http.base_url))
    assert (status, output.count(" live: "), verdicts(output)["skipped"]) == (0, 9, 0), output
    wait_for(lambda: body_of(http.post("/threads/count", json={})) <= threads)


def test_each_schedule_has_its_function(cloud, stack):
    events = cloud.client("events")
    rates = {
        target["Arn"].rpartition(":desk-")[2]: rule["ScheduleExpression"]
        for rule in events.list_rules()["Rules"]
        for target in events.list_targets_by_rule(Rule=rule["Name"])["Targets"]
        if rule["State"] == "ENABLED"
    }
    hourly = dict.fromkeys(["compaction", "retention"], "rate(1 hour)")
    assert rates == hourly | {"worker": "rate(1 minute)"}


def pass_in_two_parts(stack, function):
    """The first has time for one thread, and must wake a worker for it."""
    stack.wait_until_idle("worker")
    before = stack.invocations(function, "end")
    first = stack.invoke(function, {"clock": [900_000, 900_000]})
    assert (first["threads"], first["failed"]) == (1, 0)
    assert first["left"] > 0
    wait_for(lambda: stack.invocations(function, "end") == before + 2, what="the second part")


def test_compaction_shrinks_a_thread_and_changes_nothing_in_it(stack, http):
    thread = Thread.create(http)
    thread.run("hoard", {"size": 1000})
    history, before = thread.read("/history"), stack.objects()
    pass_in_two_parts(stack, "compaction")

    def has_collected():
        assert stack.invoke("compaction")["failed"] == 0
        return len(stack.objects()) < len(before) - len(job.CARDS)

    wait_for(has_collected, what="the grace period to pass")
    assert thread.read("/history") == history


def test_retention_removes_idle_threads_and_spares_a_paused_one(stack, http):
    deleted, idle = Thread.create(http), Thread.create(http)
    deleted.run("hoard", {"size": 10})
    assert http.delete(deleted.path).is_success
    idle.run("hoard", {"size": 10})
    paused = Thread.create(http)
    paused.run("fraud_desk", {"bank": "", "cards": [], "account": "a"})
    spared = thread_prefix(paused.id)
    kept = stack.objects(spared)

    pass_in_two_parts(stack, "retention")
    refusal(idle.get(), 404)
    wait_for(lambda: stack.objects() == stack.objects(spared), what="the rest to be freed")
    assert stack.objects() >= kept != set()
    assert paused.read("/state")["next"] == ["close_account"]


def test_retention_keeps_an_unused_guest_from_going_inactive(stack):
    before = stack.invocations("guest", "end")
    stack.invoke("retention", {"exercise": True})
    wait_for(lambda: stack.invocations("guest", "end") > before)


def test_the_logs_follow_a_run_through_every_function_and_hold_no_content(stack):
    stack.wait_until_idle("worker")  # ministack writes a log when its invocation ends
    text = stack.logs()
    lines = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    labelled = {line.get("function") for line in lines if "run_id" in line}
    assert labelled >= {"api", "worker", "guest", "guest-failure"}
    written = {name for line in lines if "_aws" in line for name in line}
    assert set(Metric) - written <= {Metric.RESTARTS_EXHAUSTED, Metric.STATES_NEAR_LIMIT}
    for content in job.ACCOUNT, job.FATAL_CARD, MODEL_KEY, TEMPORAL_KEY, stack.api_key:
        assert content not in text


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function_makes_every_call_that_its_role_allows_and_no_other(stack, function):
    calls = stack.calls(function)
    assert [call for call in calls if call.denied] == []
    calls = {(call.action, call.on) for call in calls}
    # These are made under the role by Lambda itself, and the tests above saw their effects.
    by_lambda = {("logs:CreateLogStream", "${FunctionLogs.Arn}")}
    by_lambda |= {("logs:PutLogEvents", "${FunctionLogs.Arn}")}
    by_lambda |= {("lambda:InvokeFunction", "${GuestFailureFunction.Arn}")}
    granted = Template(**stack.parameters).grants(function) - by_lambda
    grants = {(action, stack.fill_in(resource)) for action, resource in granted}

    def covers(grant, call):
        return grant[0] == call[0] and fnmatchcase(call[1], grant[1])

    assert {call for call in calls if not any(covers(grant, call) for grant in grants)} == set()
    assert {grant for grant in grants if not any(covers(grant, call) for call in calls)} == set()


def test_doctor_passes_the_stack_until_it_is_changed_by_hand(cloud, stack):
    status, output = doctor(cloud, stack)
    assert (status, verdicts(output)["ok"], verdicts(output)["advice"]) == (0, 11, 1), output
    assert "GuestAccess" in output

    guest = stack.outputs["GuestFunction"]
    stack.lambdas.put_function_event_invoke_config(
        FunctionName=guest, Qualifier="$LATEST", MaximumRetryAttempts=2
    )
    status, output = doctor(cloud, stack)
    assert status == 1
    assert f"{guest} is retried by Lambda; {guest} has no on-failure destination" in output


def test_deleting_the_stack_keeps_the_threads(cloud, stack):
    stored = stack.objects()
    cloud.sam("delete", "--stack-name", stack.name, "--no-prompts", "--region", "us-east-1")
    assert stack.functions() == {}
    assert stack.objects() == stored != set()
