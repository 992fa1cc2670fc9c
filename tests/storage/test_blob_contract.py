"""One contract, kept by every blob store."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ClientError, ConnectionClosedError

from agentvisor.model.errors import ConfigError, UnavailableError
from agentvisor.storage.blobs import open_store, s3
from tests.support.logs import MemoryStore


@pytest.fixture(params=["folder", "s3_url", "memory"])
def store(request, tmp_path):
    if request.param == "memory":  # the stand-in that simulations use is held to it too
        return MemoryStore()
    if request.param == "folder":
        return open_store((tmp_path / "with space").as_uri())
    return open_store(request.getfixturevalue(request.param))


def keys(store, *arguments, **options):
    return [info.key for info in store.list(*arguments, **options)]


def test_put_replaces_and_an_absent_object_is_none(store):
    assert store.get("a/b") is None
    store.put("a/b", b"one")
    store.put("a/b", b"")
    assert store.get("a/b") == b""


def test_a_span_gives_as_much_as_there_is(store):
    store.put("k", b"0123456789")
    assert store.get("k", range(2, 5)) == b"234"
    assert store.get("k", range(8, 50)) == b"89"
    assert store.get("k", range(20, 30)) == b""
    assert store.get("absent", range(1)) is None


def test_create_keeps_the_first_and_knows_its_own_retry(store):
    assert store.create("k", b"first")
    assert not store.create("k", b"second")
    assert store.create("k", b"first")
    assert store.get("k") == b"first"


def test_a_race_to_create_has_one_winner(store):
    with ThreadPoolExecutor(8) as pool:
        for key in "abcde":
            won = list(pool.map(lambda n, key=key: store.create(key, bytes([n])), range(8)))
            assert won.count(True) == 1
            assert store.get(key) == bytes([won.index(True)])


def test_swap_replaces_only_what_it_expects_and_knows_its_own_retry(store):
    assert not store.swap("k", b"first", b"second")
    assert store.get("k") is None
    store.put("k", b"first")
    assert store.swap("k", b"first", b"second")
    assert not store.swap("k", b"first", b"third")
    assert store.swap("k", b"first", b"second")
    assert store.get("k") == b"second"


def test_a_race_to_swap_has_one_winner(store):
    with ThreadPoolExecutor(8) as pool:
        for key in "abcde":
            store.put(key, b"old")
            won = list(pool.map(lambda n, key=key: store.swap(key, b"old", bytes([n])), range(8)))
            assert won.count(True) == 1
            assert store.get(key) == bytes([won.index(True)])


def test_a_listing_is_ordered_and_sized(store):
    for key in ("log/2", "log/10", "logs/1", "a", "log/1"):
        store.put(key, key.encode())
    assert keys(store) == ["a", "log/1", "log/10", "log/2", "logs/1"]
    sizes = [(info.key, info.size) for info in store.list("log/", after="log/1")]
    assert sizes == [("log/10", 6), ("log/2", 5)]
    assert keys(store, "log/1") == ["log/1", "log/10"]
    assert keys(store, "nothing/") == []


def test_delete_accepts_absent_keys_and_leaves_the_rest(store):
    store.put("x/1", b"")
    store.put("y/1", b"")
    store.delete(["x/1", "x/never"])
    store.delete([])
    assert keys(store) == ["y/1"]
    assert store.create("x/1", b"again")


def test_a_store_under_a_prefix_sees_only_that(store):
    inner = store.under("t/1/")
    inner.put("k", b"v")
    store.put("t/10/k", b"other")
    assert keys(inner) == ["k"]
    assert store.get("t/1/k") == b"v"
    assert inner.url == store.url + "t/1/"


def test_s3_lists_and_deletes_past_one_page(s3_url, monkeypatch):
    store = open_store(s3_url)
    monkeypatch.setattr(s3, "_MAX_KEYS_PER_DELETE", 10)
    store.client.meta.events.register(
        "before-parameter-build.s3.ListObjectsV2", lambda params, **_: params.update(MaxKeys=10)
    )
    names = [f"{number:04d}" for number in range(25)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: store.put(key, b""), names))
    assert keys(store) == names
    store.delete(names)
    assert keys(store) == []


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_s3_asks_leave_to_send_only_a_large_body(scheme, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"{scheme}://127.0.0.1")
    store, asked = open_store("s3://bucket"), []

    def answer(request, **_):  # in place of sending it
        asked.append("Expect" in request.headers)
        return AWSResponse(request.url, 200, {}, SimpleNamespace(stream=lambda: [b""]))

    store.client.meta.events.register("before-send", answer)
    for size in 0, 1000, 2**20:
        store.create("k", bytes(size))
    assert asked == [False, False, True]


def test_s3_links_to_the_host_of_its_own_region(monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-north-1")
    link = open_store("s3://bucket").link("k", 60)  # signed here, and never fetched
    assert link.startswith("https://bucket.s3.eu-north-1.amazonaws.com/k?")


def test_s3_create_survives_a_lost_response(s3_url):
    store, responses = open_store(s3_url), []

    def lose_the_first(response, **_):
        responses.append(response[0].status_code)
        return 0 if len(responses) == 1 else None  # botocore then sends the request again

    store.client.meta.events.register_first("needs-retry.s3.PutObject", lose_the_first)
    assert store.create("k", b"mine")
    assert responses == [200, 412]


def test_s3_create_tries_again_after_a_race_with_no_winner(s3_url):
    store, raced = open_store(s3_url), []

    def race_once(**_):
        if not raced:
            raced.append(True)
            raise ClientError({"Error": {"Code": "ConditionalRequestConflict"}}, "PutObject")

    store.client.meta.events.register("before-call.s3.PutObject", race_once)
    assert store.create("k", b"mine")
    assert store.get("k") == b"mine"


def test_s3_reports_keys_that_a_successful_delete_left(s3_url):
    store = open_store(s3_url)
    store.client.meta.events.register(
        "after-call.s3.DeleteObjects",
        lambda parsed, **_: parsed.update(Errors=[{"Key": "stuck", "Code": "InternalError"}]),
    )
    with pytest.raises(UnavailableError, match="stuck: InternalError"):
        store.delete(["stuck"])


def test_s3_out_of_reach_is_unavailable_and_never_absent(s3_url):
    store = open_store(s3_url)

    def hang_up(**_):
        raise ConnectionClosedError(endpoint_url=store.url)

    store.client.meta.events.register("before-call.s3", hang_up)
    with pytest.raises(UnavailableError, match=f"cannot read {store.url}k"):
        store.get("k")


def test_a_missing_bucket_is_a_config_error(s3_url):
    with pytest.raises(ConfigError, match="NoSuchBucket"):
        open_store("s3://no-such-bucket").get("k")


def test_a_folder_leaves_no_partial_file_or_empty_folder(tmp_path):
    store = open_store(tmp_path.as_uri())
    store.create("a/b/k", b"1")
    store.create("a/b/k", b"2")
    assert [path.name for path in (tmp_path / "a/b").iterdir()] == ["k"]
    store.delete(["a/b/k"])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("url", [None, "bucket", "s3://", "file://relative", "gs://bucket"])
def test_a_bad_url_names_the_setting(url):
    with pytest.raises(ConfigError, match=r"storage\.url"):
        open_store(url)
