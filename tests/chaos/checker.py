"""Judges a run by its evidence: the bank's ledger, the callers' notes and the API's JSON.

It imports nothing from the product, and no rule depends on timing.
"""

import hashlib
import json
from collections import Counter, defaultdict
from typing import NamedTuple


class Violation(NamedTuple):
    promise: str
    thread: str
    detail: str


class Call(NamedTuple):
    verb: str
    about: str
    """The clerk's question for `ask` and `obey`, the teller's verdict, or the run that raised."""
    step: int
    past_length: int
    past: str
    note: object
    pid: int
    receipt: str
    repeat: bool


def check(evidence):
    calls = defaultdict(list)
    for entry in evidence["ledger"]:
        thread_id, *subject = json.loads(entry["subject"])
        verb, _, about = entry["action"].partition(" ")
        call = Call(verb, about, *subject, entry["pid"], entry["receipt"], entry["repeat"])
        calls[thread_id].append(call)
    struck = {fault["pid"] for fault in evidence["faults"] if "pid" in fault}

    violations = []
    for thread_id, case in evidence["threads"].items():
        ledger = calls[thread_id]
        findings = {
            "callers are served": filter(None, [case["complaint"]]),
            "one writer": _forks(ledger),
            "effects happen once": _repeated_effects(ledger),
            "no read is stale": _stale_sightings(case),
        }
        if "runs" in case:  # or else the thread cannot be read, which the complaint says
            trail = case["state"]["values"].get("trail", [])
            findings |= {
                "no acknowledged step is lost": _lost_steps(case, trail, ledger),
                "input applies once": _misapplied_input(case),
                "an answer applies once, to its question": _misapplied_answers(case, trail, ledger),
                "no exception is retried": _retried_exceptions(case, ledger, struck),
                "an edit applies to the next run": _stale_code(case, trail),
                "no thread is left busy": _unfinished(case),
            }
        for promise, details in findings.items():
            violations += [Violation(promise, thread_id, detail) for detail in details]
    for thread_id, petition in evidence["petitions"].items():
        ledger = calls[thread_id]
        findings = {
            "callers are served": filter(None, [petition["complaint"]]),
            "one writer": _forks(ledger),
            "effects happen once": _repeated_effects(ledger),
        }
        if not petition["complaint"]:
            findings |= {
                "who decided is never lost": _unaccounted(petition, ledger),
                "an event is taken once": _mistaken_events(petition, ledger),
                "no thread is left busy": _unfinished(petition),
            }
        for promise, details in findings.items():
            violations += [Violation(promise, thread_id, detail) for detail in details]
    for thread_id, case in evidence.get("lists", {}).items():
        findings = {
            "callers are served": filter(None, [case["complaint"]]),
            "no acknowledged step is lost": set(case["acknowledged"]) - set(case["stored"]),
            "input applies once": Counter(case["stored"]) - Counter(set(case["stored"])),
        }
        violations += [
            Violation(p, thread_id, str(d)) for p, found in findings.items() for d in found
        ]
    if evidence["verify"]["status"]:
        violations.append(Violation("storage is whole", "all", evidence["verify"]["output"]))
    return violations


def _forks(ledger):
    pasts = defaultdict(set)
    for call in ledger:
        pasts[call.step].add(call.past)
    for step, seen in pasts.items():
        if len(seen) > 1:
            yield f"step {step} was built on {len(seen)} different pasts"


def _repeated_effects(ledger):
    effects = Counter((call.verb, call.about, call.step) for call in ledger if not call.repeat)
    for (verb, _, step), times in effects.items():
        if times > 1:
            yield f"the bank acted on '{verb}' of step {step} {times} times"


def _stale_sightings(case):
    """After a run that succeeded, a thread has done its whole plan or asks something new."""
    for seen in case["sightings"]:
        answered = {given["answer"]["to"] for given in case["answers"][: seen["answered"]]}
        if again := answered & set(seen["asked"]):
            yield f"after run {seen['after']}, the answered {sorted(again)} showed as open"
        if not seen["asked"] and seen["done"] != seen["planned"]:
            yield f"after run {seen['after']}, {seen['done']} of {seen['planned']} steps showed"


def _stale_code(case, trail):
    """A step is planned before any run that takes it is started."""
    for step, entry in zip(case["plan"], trail, strict=False):
        if entry["edition"] < step["edition"]:
            yield f"step {step['number']} ran edition {entry['edition']}, not {step['edition']}"


def _lost_steps(case, trail, ledger):
    """A step starts only once those before it are saved, so each past shown must have lasted."""
    for length, past in sorted({(call.past_length, call.past) for call in ledger}):
        kept = json.dumps(trail[:length], sort_keys=True).encode()
        if hashlib.sha256(kept).hexdigest()[:12] != past:
            yield f"the first {length} steps are not those that the agent built on"
    receipts = {call.step: call.receipt for call in ledger if call.verb == "pay"}
    expected = [(step["number"], receipts.get(step["number"])) for step in case["plan"]]
    if [(entry["number"], entry["receipt"]) for entry in trail] != expected:
        yield f"the trail's {len(trail)} steps are not the {len(expected)} planned and paid"
    if (case["thread"]["values"] or {}).get("trail", []) != trail:
        yield "the thread's result differs from its checkpoint"


def _misapplied_input(case):
    if case["state"]["values"].get("plan", []) != case["plan"]:
        yield "the thread's plan is not the sum of its inputs"
    if odd := {run["run_id"] for run in case["runs"]} ^ set(case["accepted_runs"]):
        yield f"runs {sorted(odd)} were accepted and are gone, or were refused and ran"


def _misapplied_answers(case, trail, ledger):
    saved = {entry["number"]: entry["answers"] for entry in trail}
    for step in case["plan"]:
        expected = []
        for question in step["questions"]:
            accepted = {
                given["run_id"]: given["answer"]
                for given in case["answers"]
                if given["answer"]["to"] == question
            }
            expected += accepted.values()
            obeyed = [c.note for c in ledger if (c.verb, c.about) == ("obey", question)]
            if len(accepted) != 1:
                yield f"{len(accepted)} answers to question {question} were accepted"
            if wrong := [answer for answer in obeyed if answer not in accepted.values()]:
                yield f"question {question} was settled by {wrong[0]}"
        if saved.get(step["number"], expected) != expected:
            yield f"step {step['number']} saved {saved[step['number']]}, and not {expected}"


def _unaccounted(petition, ledger):
    """The audit trail against the ledger. A thread's cases are asked one after another."""
    asked = [row["interrupt_id"] for row in petition["audit"] if row["event"] == "question"]
    if not len(asked) == len(set(asked)) == len(petition["cases"]):
        yield f"{len(petition['cases'])} cases left {len(asked)} rows of questions"
        return
    for case, question in zip(petition["cases"], asked, strict=True):
        number, rows = case["number"], defaultdict(list)
        for row in petition["audit"]:
            if row["interrupt_id"] == question:
                rows[row["event"]].append(row)
        decisions = rows["answer"] + rows["deadline"] + rows["resend"]
        if len(decisions) - len(rows["unused"]) != 1:
            yield f"case {number} has {len(decisions)} decisions, {len(rows['unused'])} unused"
            continue
        is_approved = max(decisions, key=lambda row: row["at"])["verdict"] == "approved"
        calls = [call for call in ledger if call.step == number]
        obeyed = {call.note for call in calls if call.verb == "obey"}
        if is_approved not in obeyed:
            yield f"the last decision on case {number} was not obeyed"
        # A cancel does not undo what its run had done, so an unused decision may be obeyed too.
        if obeyed - {row["verdict"] == "approved" for row in decisions}:
            yield f"case {number} was obeyed as no decision on it says"
        in_favour = {row["by"] for row in rows["vote"] if row["verdict"] == "approved"}
        if any(call.verb == "pay" for call in calls) != is_approved:
            yield f"case {number} was {'not ' * is_approved}paid, against its last decision"
        if is_approved and len(in_favour) < 2:
            yield f"case {number} was approved by {sorted(in_favour)} alone"
        voters = Counter(row["by"] for row in rows["vote"])
        for vote in case["votes"]:
            if not vote["counted"] <= voters[vote["by"]] <= 1 + len(rows["unused"]):
                yield f"the vote of {vote['by']} on case {number} has {voters[vote['by']]} rows"


def _mistaken_events(petition, ledger):
    """Each case's payment is its number."""
    saved = [entry["payment"] for entry in petition["thread"]["values"]["closed"]]
    if saved != [case["number"] for case in petition["cases"]]:
        yield f"the cases saved the payments {saved}"
    for call in ledger:
        if call.verb == "take" and call.note != call.step:
            yield f"case {call.step} took the payment of case {call.note}"


def _retried_exceptions(case, ledger, struck):
    """An exception is final once its attempt's end is saved. Only a guest lost before that may
    raise again: one that was killed or frozen, or was fenced for its silence."""
    for run in case["runs"]:
        kinds = [attempt["kind"] for attempt in run["attempts"]]
        if "agent_error" in kinds[:-1]:
            yield f"run {run['run_id']} went on after an exception: {kinds}"
        raisers = {
            call.pid for call in ledger if (call.verb, call.about) == ("raise", run["run_id"])
        }
        silences = sum("heartbeats stopped" in attempt["reason"] for attempt in run["attempts"])
        if len(raisers - struck) > 1 + silences:
            yield f"run {run['run_id']} raised in {len(raisers)} processes: {kinds}"
        if raisers and run["status"] != "error":
            yield f"run {run['run_id']} raised, and ended as {run['status']}"
        if "agent_error" in kinds and not raisers:
            yield f"run {run['run_id']} is blamed on an agent that did not raise"


def _unfinished(case):
    if case["thread"]["status"] != "idle":
        yield f"the thread is {case['thread']['status']}"
    for run in case["runs"]:
        if run["status"] in ("pending", "running"):
            yield f"run {run['run_id']} is {run['status']}"
