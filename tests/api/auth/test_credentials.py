"""Each mode's verdict on a request's credentials."""

import time
import uuid
from datetime import datetime

import pytest
from aws_lambda_powertools.utilities.parameters import base
from starlette.requests import HTTPConnection

from agentvisor.api.auth import api_keys, authenticator, tokens
from agentvisor.api.auth.caller import UnauthenticatedError
from agentvisor.api.invocation import Invocation
from agentvisor.model.errors import UnavailableError
from agentvisor.model.settings import AuthSettings
from tests.api.auth.issuer import AUDIENCE, Issuer, new_key


def event(headers=None, **identity):
    raw = [(name.lower().encode(), value.encode()) for name, value in (headers or {}).items()]
    invocation = Invocation(None, context={"identity": identity})
    return HTTPConnection(invocation.within({"type": "http", "headers": raw}))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"mode": "jwt"},
        {"mode": "jwt", "jwt_issuer": "https://localhost"},
        {"mode": "jwt", "jwt_issuer": "ftp://localhost", "jwt_audience": AUDIENCE},
    ],
)
def test_the_defaults_and_incomplete_settings_let_nobody_in(settings):
    with pytest.raises(UnauthenticatedError, match=r"lets nobody in: auth\."):
        authenticator(AuthSettings(**settings))(event({"x-api-key": "", "authorization": ""}))


def test_iam_takes_the_caller_from_the_gateway_and_never_from_a_header():
    identify, arn = authenticator(AuthSettings(mode="iam")), "arn:aws:iam::123456789012:user/ann"
    assert identify(event(userArn=arn)).name == arn
    with pytest.raises(UnauthenticatedError, match="Signature"):
        identify(event({"Authorization": "AWS4-HMAC-SHA256 Credential=ann", "userArn": arn}))


class KeyedApi:
    def __init__(self, secrets, monkeypatch):
        self.secrets, self.secret_id = secrets, uuid.uuid4().hex
        self.clock = self.reads = 0
        self.secrets.create_secret(Name=self.secret_id, SecretString="first\n")
        self.secrets.meta.events.register("before-send.*.GetSecretValue", self._count)
        self._identify = authenticator(AuthSettings(api_key_secret=self.secret_id))
        monkeypatch.setattr(base, "datetime", self)

    def now(self):
        return datetime.fromtimestamp(self.clock)

    def rotate(self, key):
        self.secrets.put_secret_value(SecretId=self.secret_id, SecretString=key)

    def admits(self, key):
        try:
            return self._identify(event({"X-Api-Key": key})).name == "api-key"
        except UnauthenticatedError:
            return False

    def _count(self, **_):
        self.reads += 1


@pytest.fixture
def api(secrets_manager, monkeypatch):
    return KeyedApi(secrets_manager, monkeypatch)


def test_only_the_key_itself_passes(api):
    assert api.admits("first")
    assert not any(map(api.admits, ["", "firs", "first1", "FIRST", "fírst"]))


def test_a_rotation_locks_nobody_out_and_a_second_withdraws_the_old_key(api):
    assert api.admits("first")
    api.rotate("second")
    api.clock += api_keys.RECHECK_SECONDS + 0.1
    assert api.admits("second")
    assert api.admits("first")
    api.rotate("third")
    api.clock += api_keys.TRUST_SECONDS + 0.1
    assert [api.admits(key) for key in ("first", "second", "third")] == [False, True, True]


def test_wrong_keys_do_not_each_cost_a_read(api):
    assert not any(api.admits(f"guess {number}") for number in range(50))
    assert api.reads == 2  # the current version and the previous


def test_a_secret_that_cannot_be_read_lets_nobody_in(api):
    api.secrets.delete_secret(SecretId=api.secret_id, ForceDeleteWithoutRecovery=True)
    with pytest.raises(UnavailableError):
        api.admits("first")


def bearer(issuer, **settings):
    identify = authenticator(
        AuthSettings(mode="jwt", jwt_issuer=issuer.url, jwt_audience=AUDIENCE, **settings)
    )
    return lambda token: identify(event({"Authorization": f"Bearer {token}"}))


@pytest.mark.parametrize(
    ("claims", "why"),
    [
        ({"exp": time.time() - 3600}, "expired"),
        ({"exp": None}, "no exp"),
        ({"nbf": time.time() + 7200}, "not yet valid"),
        ({"iss": "another"}, "another issuer"),
        ({"aud": "another"}, "another audience"),
        ({"aud": "another", "client_id": AUDIENCE}, "another audience"),
        ({"aud": None}, "another audience"),
        ({"sub": None}, "no sub"),
        ({"sub": ""}, "no subject"),
        ({"key": new_key()}, "not signed by the issuer"),
        ({"key": new_key(), "key_id": "unknown"}, "does not publish"),
        ({"algorithm": "none"}, "not signed by the issuer"),
        ({"algorithm": "HS256", "key": "a shared secret of some length, too"}, "not signed"),
    ],
)
def test_a_faulty_token_is_refused_with_the_reason(issuer, claims, why):
    with pytest.raises(UnauthenticatedError, match=why):
        bearer(issuer)(issuer.token(**claims))


@pytest.mark.parametrize("token", ["", "a.b.c", "é", "e30.e30."])
def test_what_is_no_token_is_refused(issuer, token):
    with pytest.raises(UnauthenticatedError):
        bearer(issuer)(token)


def test_the_audiences_and_scopes_of_common_issuers_are_understood(issuer):
    identify = bearer(issuer, approve_scope="approve")
    cognito = identify(issuer.token(aud=None, client_id=AUDIENCE, scope="read approve"))
    okta = identify(issuer.token(aud=["other", AUDIENCE], scp=["approve"]))
    assert cognito.owner == okta.owner
    assert cognito.lacks_scope is okta.lacks_scope is None
    assert (cognito.user.identity, cognito.user.permissions) == ("ann", ("read", "approve"))
    assert identify(issuer.token(scope="approved")).lacks_scope == "approve"
    assert identify(issuer.token("bob")).owner != cognito.owner


def test_an_issuers_outage_is_not_the_callers_fault_and_its_new_key_is_found(monkeypatch):
    monkeypatch.setattr(tokens, "RECHECK_SECONDS", 0)
    with Issuer() as issuer:
        identify, issuer.is_down = bearer(issuer), True
        with pytest.raises(UnavailableError):
            identify(issuer.token())
        issuer.is_down = False
        assert identify(issuer.token()).name == "ann"
        issuer.keys["second"] = new_key()
        assert identify(issuer.token(key_id="second")).name == "ann"
