"""One thread as an HTTP caller sees it."""

from urllib.parse import quote

from tests.support import wait_for


def body_of(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refusal(response, status):
    """The one message of an error response."""
    detail = body_of(response, status)["detail"]
    assert isinstance(detail, str)
    assert "Traceback" not in detail
    return detail


def kinds(run):
    return [attempt["kind"] for attempt in run["attempts"]]


class Thread:
    def __init__(self, http, thread_id):
        self.http = http
        self.id = thread_id
        self.path = f"/threads/{quote(thread_id, safe='')}"

    @classmethod
    def create(cls, http, **fields):
        return cls(http, body_of(http.post("/threads", json=fields))["thread_id"])

    def get(self, route="", **options):
        return self.http.get(self.path + route, **options)

    def post(self, route, json=None, **options):
        return self.http.post(self.path + route, json=json, **options)

    def read(self, route="", **params):
        return body_of(self.get(route, params=params))

    def start(self, agent, input=None, **fields):
        return body_of(self.post("/runs", {"assistant_id": agent, "input": input, **fields}))

    def join(self, run):
        def ended():
            latest = self.read(f"/runs/{run['run_id']}")
            return latest["status"] not in ("pending", "running") and latest

        return wait_for(ended, timeout=180, what="the run to end")

    def run(self, agent, input=None, **fields):
        return self.join(self.start(agent, input, **fields))

    def approve(self, answer, **params):
        """Answer, wait, and return the result."""
        return body_of(self.post("/approve", answer, params={"wait": "true", **params}))

    def questions(self):
        """The ids of the open interrupts, by what they ask."""
        by_task = self.read()["interrupts"]
        return {each["value"]: each["id"] for asked in by_task.values() for each in asked}
