"""`approvals`, `approve`, `event`, `audit` and `erase`."""

import csv
import io
import json

import pytest
from click.testing import CliRunner

from agentvisor.cli import main
from agentvisor.model.approvals.spreadsheet import _as_text
from tests.api.client import body_of
from tests.approvals.desk import NO, Case, ask
from tests.support import wait_for


@pytest.fixture
def command(stack):
    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [*arguments, "--url", stack.url])
        assert result.exit_code == status, result.output
        return result

    return run


def test_two_officers_work_through_their_inbox(ann, command):
    case = Case.open(ann, "graph", ask(approvers=["cli"], quorum=2), ["wait_for", "paid"])
    wait_for(lambda: case.id in command("approvals", "--as", "bo,cli", "--limit=1000").stdout)
    assert case.id not in command("approvals", "--as", "di", "--limit=1000").stdout

    assert "--reject" in command("approve", case.id, "no", "--as", "bo,cli", status=2).output
    assert "1 of the 2" in command("approve", case.id, "--as", "bo,cli", status=3).output
    last = command("approve", case.id, "--reject", "--note", "no", "--as", "cy,cli", status=3)
    assert "Waits for the event paid" in last.output
    command("event", case.id, "paid", "in full")

    assert case.finished()["got"] == [NO, "in full"]
    rows = json.loads(command("audit", "--json", "--by", "cy", "--thread", case.id).stdout)
    assert {(row["event"], row["verdict"]) for row in rows} == {
        ("vote", "rejected"),
        ("answer", "rejected"),
    }


def test_names_stay_text_in_a_spreadsheet(stack, person, command):
    case = Case.create(person("=1+1"), thread_id="007")
    case.run("unguarded", {"calls": [ask()]})
    case.trail(stack.http, 1)

    printed = command("audit", "--csv", "--since", "1h", "--thread", "007").stdout_bytes
    [row] = csv.DictReader(io.StringIO(printed.decode("utf-8-sig")))
    assert (row["by"], row["thread_id"], row["event"]) == ("'=1+1", "'007", "question")


@pytest.mark.parametrize(
    "cell", ["=1", "-ann", "007", "1e5", "1-Jan", "MAR1", "(12)", "#N/A", "9 pm"]
)
def test_what_a_spreadsheet_would_convert_is_marked(cell):
    assert _as_text(cell) == f"'{cell}"
    assert [*map(_as_text, ["may", "order-17", "1f0a"])] == ["may", "order-17", "1f0a"]


def test_a_date_needs_a_zone(command):
    assert "no time zone" in command("audit", "--since", "2027-01-01", status=2).output


def test_one_command_erases_a_customer(stack, person):
    gil, hal = person("gil"), person("hal")
    own, others = Case.open(gil, "refund"), Case.create(hal)
    about = Case.create(hal, metadata={"customer": "gil"})
    for name in "gil", "hal":
        gil.put("/store/items", json={"namespace": ["memories", name], "key": "k", "value": {}})
    nightly = {"assistant_id": "refund", "schedule": "0 0 1 1 *", "metadata": {"customer": "gil"}}
    body_of(hal.post("/runs/crons", json=nightly))
    erase = "erase", "--user", "gil", "--metadata", "customer=gil"

    wait_for(
        lambda: "2 threads, 1 cron and 1 namespace" in stack.command(*erase, "--dry-run").stdout
    )
    assert own.get().status_code == 200
    assert stack.command(*erase, "--yes").returncode == 0

    assert [case.get().status_code for case in (own, about, others)] == [404, 404, 200]
    assert body_of(hal.post("/store/namespaces", json={}))["namespaces"] == [["memories", "hal"]]
    assert [row[0] for row in own.trail(stack.http, 2)] == ["question", "withdrawn"]
