"""The bank and the audit are the judges of other tests, so they are tested by themselves."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from agentvisor.local.demo import job
from agentvisor.local.demo.bank import Bank, Call, Ledger


@pytest.fixture
def bank():
    with Bank() as bank:
        yield bank


@pytest.fixture
def ask(bank):
    with httpx.Client(base_url=bank.url, trust_env=False) as http:
        yield lambda path, key: http.post(path, headers={"Idempotency-Key": key} if key else {})


def test_calls_under_one_key_have_one_effect_and_one_receipt(bank, ask):
    with ThreadPoolExecutor(8) as pool:
        receipts = set(pool.map(lambda _: ask("/block/a", "k").json()["receipt"], range(8)))

    assert len(bank.ledger.calls) == 8
    assert [effect.receipt for effect in bank.ledger.effects] == list(receipts)


def test_a_new_key_acts_again(bank, ask):
    assert ask("/block/a", "k1").json() != ask("/block/a", "k2").json()
    assert len(bank.ledger.effects) == 2


def test_a_refused_call_has_no_effect(bank, ask):
    ask("/block/a", "k")

    assert ask("/block/b", "k").status_code == 422
    assert ask("/block/b", None).status_code == 400
    assert ask("/block", "k2").status_code == 404
    assert [call.subject for call in bank.ledger.calls] == ["a"]


BLOCKS = [Call("block", card, key=card) for card in job.CARDS]
REPEAT = Call("block", "card-07", key="card-07", repeat=True)
CLOSE = Call("close", job.ACCOUNT, key="close")


def test_the_audit_accepts_the_promised_ledger():
    assert job.audit(Ledger((*BLOCKS, REPEAT)), approved=False) == []
    assert job.audit(Ledger((*BLOCKS, REPEAT, CLOSE)), approved=True) == []


@pytest.mark.parametrize(
    ("calls", "approved", "problem"),
    [
        ([*BLOCKS, Call("block", "card-07", "new")], False, "card-07' was carried out twice"),
        ([*BLOCKS[:-1], REPEAT], False, "card-20' was carried out 0 times"),
        (BLOCKS, False, "card-07' was requested once, expected twice"),
        ([*BLOCKS, REPEAT, Call("block", "card-01", "card-01", repeat=True)], False, "card-01"),
        ([*BLOCKS, REPEAT, CLOSE], False, "was carried out once, expected 0 times"),
        ([*BLOCKS, REPEAT], True, "was carried out 0 times, expected once"),
    ],
    ids=["key changed", "card lost", "no kill", "saved step redone", "unapproved", "answer lost"],
)
def test_the_audit_names_what_is_wrong(calls, approved, problem):
    assert problem in job.audit(Ledger(tuple(calls)), approved=approved)[0]
