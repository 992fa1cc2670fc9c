"""Notices, and the page that their links lead to."""

import json
import time

import boto3
import pytest
from standardwebhooks import Webhook

from agentvisor import aws
from agentvisor.approvals import links, notices
from agentvisor.model.errors import ForbiddenError
from agentvisor.model.settings import ApprovalSettings
from tests.approvals.desk import LINK_KEY, WEBHOOK_SECRET, YES, Case, ask

BO, CY = "bo@bank.example", "cy@bank.example"
LINK = links.Link("t", "q", BO)


def settings(**given):
    return ApprovalSettings(**{"base_url": "https://x.example", "link_secret": LINK_KEY} | given)


def token_of(signed):
    return signed[0].partition("token=")[2]


def test_each_named_person_gets_a_link_of_their_own(stack, ann, receiver):
    receiver.refuses_once.add(CY)
    question = {"question": "Pay <script>@channel?", "to": "<b>Eve</b>"}
    case = Case.open(ann, "graph", ask(question, approvers=[BO, CY, "risk"], quorum=2))
    sent, http = case.notices(receiver, 3), stack.http

    request = sent[BO]["request"]
    assert Webhook(WEBHOOK_SECRET).verify(request.body, dict(request.headers))["value"] == question
    assert "<" not in sent[BO]["text"]
    assert sent["risk"]["url"] == f"{stack.url}/console#/approvals/{case.id}"

    page = http.get(sent[BO]["url"])
    assert "Pay &lt;script&gt;@channel?" in page.text
    assert "<b>" not in page.text
    assert case.inbox(http)[0]["votes"] == 0

    assert "vote 1 of the 2" in http.post(sent[BO]["url"], data={"choice": "0"}).text
    again = http.post(sent[BO]["url"], data={"choice": "0"})
    assert (again.status_code, "already answered" in again.text) == (409, True)
    assert http.post(sent[CY]["url"], data={"choice": "0", "note": "fine"}).status_code == 200
    assert case.finished()["got"] == [YES]
    assert ("answer", CY, "approved") in case.trail(http, 4)
    assert "no longer open" in http.get(sent[CY]["url"]).text


def test_an_answer_that_does_not_fit_keeps_its_draft_and_decides_nothing(stack, ann, receiver):
    fields = {"limit": {"type": "integer", "maximum": 9}, "why": {"type": "string"}}
    schema = {"type": "object", "properties": fields, "required": ["limit"]}
    case = Case.open(ann, "function", ask(schema=schema, approvers=[BO]))
    url = case.notices(receiver, 1)[BO]["url"]
    form = {"choice": "0", "field.why": "007\r\nnaïve"}

    refused = stack.http.post(url, data=form | {"field.limit": "10"})
    assert refused.status_code == 422
    assert "greater than the maximum" in refused.text
    assert "naïve</textarea>" in refused.text
    stack.http.post(url, data=form | {"field.limit": "9"})
    assert case.finished()["got"] == [{"limit": 9, "why": "007\nnaïve"}]


def test_a_link_is_good_for_its_own_question_alone(stack, ann, receiver):
    case = Case.open(ann, "graph", ask(approvers=[BO]))
    url = case.notices(receiver, 1)[BO]["url"]
    for altered in url[:-9], url.replace("token=e", "token=f"), url.partition("?")[0]:
        response = stack.http.post(altered, data={"choice": "0"})
        assert (response.status_code, "altered" in response.text) == (403, True)

    case.run("graph", {"calls": [ask(approvers=[BO])]})
    assert stack.http.post(url, data={"choice": "0"}).status_code == 409
    assert case.read()["status"] == "interrupted"


def test_a_link_expires(monkeypatch):
    then = time.time() - 61
    with monkeypatch.context() as earlier:
        earlier.setattr(links.time, "time", lambda: then)
        token = token_of(links.sign(settings(link_ttl=60), LINK))
    with pytest.raises(ForbiddenError, match="expired"):
        links.verify(settings(), token)


def test_a_link_outlives_one_rotation_of_its_key_and_not_two(secrets_manager):
    def rotate_to(key):
        secrets_manager.put_secret_value(SecretId="k", SecretString=key)
        aws.secret_versions.cache_clear()

    kept = settings(
        link_secret=secrets_manager.create_secret(Name="k", SecretString="1" * 32)["ARN"]
    )
    token = token_of(links.sign(kept, LINK))

    rotate_to("2" * 32)
    assert links.verify(kept, token) == LINK
    rotate_to("3" * 32)
    with pytest.raises(ForbiddenError, match="retired"):
        links.verify(kept, token)
    assert links.verify(kept, token_of(links.sign(kept, LINK))) == LINK


def test_a_topics_subscribers_can_filter_by_whom_a_notice_is_for(s3_endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    sns, sqs = boto3.client("sns"), boto3.resource("sqs")
    topic, queue = sns.create_topic(Name="notices")["TopicArn"], sqs.create_queue(QueueName="bo")
    only_bos = {"FilterPolicy": json.dumps({"to": [BO]}), "RawMessageDelivery": "true"}
    sns.subscribe(
        TopicArn=topic, Protocol="sqs", Endpoint=queue.attributes["QueueArn"], Attributes=only_bos
    )

    for name in BO, CY:
        notices._publish(topic, {"type": "approval.requested", "to": name, "text": "ok?"})

    [message] = queue.receive_messages(MaxNumberOfMessages=10)
    assert json.loads(message.body)["to"] == BO
