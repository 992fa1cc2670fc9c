"""Expiry, limits and bad input. `tests/langgraph/store` compares the rest with a peer."""

import math
from datetime import date

import pytest

from agentvisor.model.errors import ConfigError, InvalidError, TooLargeError
from agentvisor.storage.blobs import open_store
from agentvisor.store import items, namespaces
from agentvisor.store.config import StoreConfig
from agentvisor.store.items import Put
from agentvisor.store.store import Store
from tests.store.world import MINUTE, NOTES, cold, commits, put, values


def test_an_overwrite_keeps_the_time_of_creation(store, clock):
    put(store, "a")
    clock.now += 5
    put(store, "a", {"new": True})
    item = cold(store).get(NOTES, "a").fields()
    assert (item["updated_at"] - item["created_at"]).total_seconds() == 5


def test_a_value_that_is_no_object_is_kept_and_passes_no_filter(store):
    put(store, "a", "be brief")
    assert cold(store).get(NOTES, "a").fields()["value"] == "be brief"
    assert store.search(NOTES, filter={"be": {"$ne": 1}}) == []
    assert store.search(NOTES, admits=lambda value: "be" in value) == []


def test_an_item_is_gone_from_the_moment_that_it_expires(store, clock):
    put(store, "a", ttl=10)
    clock.now += 10 * MINUTE - 1
    assert store.get(NOTES, "a", refresh_ttl=False)
    assert store.namespaces() == [NOTES]
    clock.now += 1
    assert (store.get(NOTES, "a"), store.search([]), store.namespaces()) == (None, [], [])


@pytest.mark.parametrize(
    "read", [lambda s: s.get(NOTES, "read"), lambda s: s.search(["users"], filter={"is": "read"})]
)
def test_a_read_restarts_the_clock_of_what_it_returns_and_seldom_writes(store, clock, read):
    put(store, "read", ttl=10)
    put(store, "unread", ttl=10)
    clock.now += 9 * MINUTE
    for _ in range(5):
        clock.now += 1
        read(store)
    assert len(commits(store)) == 3
    clock.now += 10 * MINUTE - 1
    assert values(store).keys() == {"read"}
    clock.now += MINUTE
    assert not values(store)


def test_any_label_and_key_stays_itself_in_a_folder(tmp_path):
    store = Store(open_store(tmp_path.as_uri()))
    names = [("/", "a/b"), ("A",), ("a",), ("a", "b"), ("ab",), ("é" * 199,), ("日本 語", "%2E")]
    for name in names:
        put(store, "../\0", {"of": name}, name)
    assert cold(store).namespaces() == sorted(names)
    assert [item.namespace for item in store.search(["a"])] == [("a",), ("a", "b")]


def test_dates_are_stored_as_text_and_compare_as_text(store):
    for key, value in {"old": date(2020, 1, 2), "new": date(2030, 1, 2), "none": None}.items():
        put(store, key, {"on": value})
    [found] = store.search(NOTES, filter={"on": {"$gt": date(2025, 1, 1)}})
    assert found.fields()["value"] == {"on": "2030-01-02"}


@pytest.mark.parametrize(
    ("attempt", "reason"),
    [
        (lambda s: put(s, "k", namespace=()), "at least one label"),
        (lambda s: put(s, "k", namespace="users"), "list of labels"),
        (lambda s: put(s, "k", namespace=("a.b",)), "period"),
        (lambda s: put(s, "k", namespace=("",)), "empty"),
        (lambda s: put(s, "k", namespace=(1,)), "must be text"),
        (lambda s: put(s, "k", namespace=("\ud800",)), "Unicode"),
        (lambda s: put(s, "k", namespace=("langgraph",)), "reserved"),
        (lambda s: put(s, "k", namespace=("x" * 400,)), "400 bytes"),
        (lambda s: put(s, "k" * 1025), "1,024 bytes"),
        (lambda s: put(s, "a", {"x": "x" * items.MAX_ITEM_BYTES}), "4,194,304 bytes"),
        (lambda s: put(s, "a", {"x": math.nan}), "must be JSON"),
        (lambda s: put(s, "a", {"x": object()}), "must be JSON"),
        (lambda s: put(s, "a", ttl=0), "ttl"),
        (lambda s: put(s, "a", ttl=math.nan), "ttl"),
        (lambda s: s.search(["nobody"], filter={"n": {"$in": [1]}}), "no operator '\\$in'"),
        (lambda s: s.search(NOTES, filter={"$or": []}), "no \\$or"),
        (lambda s: s.search(NOTES, filter={"n": {"$gt": None}}), "number or text"),
        (lambda s: s.search(NOTES, offset=-1), "not negative"),
        (lambda s: s.namespaces(max_depth=0), "at least 1"),
    ],
)
def test_bad_input_is_refused_with_its_reason_and_changes_nothing(store, blobs, attempt, reason):
    put(store, "a")
    before = dict(blobs.objects)
    with pytest.raises(InvalidError, match=reason):
        attempt(store)
    assert blobs.objects == before


def test_a_full_namespace_takes_an_overwrite_and_a_delete_and_no_new_item(store):
    store.write(NOTES, dict.fromkeys(map(str, range(items.MAX_ITEMS)), Put.of({})))
    with pytest.raises(TooLargeError, match=r"'users\.ada' is full"):
        put(store, "new")
    put(store, "0")
    store.write(NOTES, {"1": None})
    put(store, "new")
    assert store.get(NOTES, "new")


def test_no_two_owners_share_a_prefix_and_none_is_a_pattern():
    prefixes = {namespaces.owner_prefix(name) for name in ("a.b", "a%2Eb", "*", "%2A", "a\0")}
    assert len(prefixes) == 5
    assert all("*" not in namespaces.writable(prefix) for prefix in prefixes)


@pytest.mark.parametrize(
    ("section", "reason"),
    [
        ({"indx": {"dims": 1}}, "store.indx: there is no such key"),
        ({"index": {"embed": "a:b"}}, "store.index.dims"),
        ({"index": {"dims": 2, "embed": "model"}}, "store.index.embed: it must look like"),
        ({"ttl": {"default_ttl": -1}}, "store.ttl.default_ttl"),
    ],
)
def test_a_bad_section_of_langgraph_json_is_named(section, reason):
    with pytest.raises(ConfigError, match=reason):
        StoreConfig.parse(section)
