"""A thread that waits, as its callers see it."""

from tests.api.client import Thread, body_of
from tests.support import wait_for

LINK_KEY = "avlink_" + "k" * 32
WEBHOOK_SECRET = "whsec_" + "dGVzdGluZyEh" * 4
YES, NO = {"approved": True}, {"approved": False}


def ask(question="ok?", **options):
    return ["ask", question, options]


class Case(Thread):
    @classmethod
    def open(cls, http, agent, *calls, **input):
        case = cls.create(http)
        case.first = case.run(agent, {"calls": calls, **input})
        return case

    def vote(self, http, answer=YES, headers=None, **params):
        return http.post(f"{self.path}/approve", json=answer, params=params, headers=headers)

    def inbox(self, http):
        return body_of(http.get("/approvals", params={"thread_id": self.id}))

    def finished(self):
        """Its values, once nothing more is to come."""
        thread = wait_for(lambda: (t := self.read())["status"] in ("idle", "error") and t)
        assert thread["status"] == "idle", thread["error"]
        return thread["values"]

    def trail(self, auditor, count):
        """Who did what, once that many rows have been written."""

        def rows():
            found = body_of(auditor.get("/audit", params={"thread_id": self.id}))
            return len(found) >= count and found

        return [(row["event"], row["by"], row["verdict"]) for row in wait_for(rows)]

    def notices(self, receiver, count):
        def sent():
            found = {n["to"]: n for n in receiver.notices if n["thread_id"] == self.id}
            return len(found) >= count and found

        return wait_for(sent, what=f"{count} notices")
