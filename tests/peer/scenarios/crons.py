from datetime import UTC, datetime

from tests.peer.scenarios.runs import EMPTY
from tests.peer.scenarios.threads import UNKNOWN

YEARLY = "30 9 1 7 *"


def cron_life(c):
    cron_id = c.crons.create(
        "steps", schedule=YEARLY, timezone="Asia/Tokyo", input=EMPTY, metadata=c.mine
    )["cron_id"]
    c.crons.update(cron_id, schedule="0 0 2 7 *", metadata={"b": 2}, input={"log": ["new"]})
    c.crons.update(cron_id, enabled=False, end_time=datetime(2200, 1, 1, tzinfo=UTC))
    c.crons.search(metadata=c.mine, enabled=False)
    c.crons.search(metadata=c.mine, enabled=True)
    c.crons.count(metadata=c.mine)
    c.crons.delete(cron_id)
    c.crons.delete(cron_id)
    c.crons.update(cron_id, enabled=True)


def cron_of_a_thread(c):
    thread_id = c.thread()
    for schedule in (YEARLY, "0 0 2 7 *"):
        c.crons.create_for_thread(thread_id, "steps", schedule=schedule, input=EMPTY)
    c.crons.search(thread_id=thread_id, select=["schedule"])
    c.crons.search(thread_id=thread_id, sort_by="next_run_date", sort_order="asc", limit=1)
    c.quiet.threads.delete(thread_id)
    c.until(lambda: not c.quiet.crons.count(thread_id=thread_id))


def refused_crons(c):
    c.crons.create("steps", schedule="now and then")
    c.crons.create("steps", schedule=YEARLY, timezone="Mars/Olympus")
    c.crons.create(UNKNOWN, schedule=YEARLY)
    c.crons.create_for_thread(UNKNOWN, "steps", schedule=YEARLY)


def what_a_firing_sees(c):
    thread_id = c.thread()
    cron = c.quiet.crons.create_for_thread(
        thread_id, "witness", schedule="* * * * * */5", input={}, metadata={"of": "cron"}
    )
    run = c.until(lambda: c.quiet.runs.list(thread_id))[-1]
    c.quiet.crons.delete(cron["cron_id"])
    c.runs.join(thread_id, run["run_id"])
