"""Freeing bytes, erasing namespaces, and finding damage."""

import pytest

from agentvisor.model.errors import DamageError, InvalidError
from agentvisor.store import commits as formats
from agentvisor.store import keys, sweeping
from agentvisor.store.survey import survey
from tests.store.world import HOUR, MINUTE, NOTES, cold, commits, put, sweep_due, values


def stored_text(blobs):
    """Everything that the bucket could give away, uncompressed."""
    logs = {key: data for key, data in blobs.objects.items() if key.startswith(keys.LOGS)}
    decoded = [formats.decode(d, keys.log_of(k), keys.number_of(k), k) for k, d in logs.items()]
    return repr((decoded, [keys.namespace_of(blob.key) for blob in blobs.list(keys.NAMES)]))


def test_a_sweep_an_hour_later_frees_what_was_replaced_and_then_rests(store, blobs, clock):
    for key in ("kept", "deleted"):
        put(store, key, {"was": "replaced"})
    put(store, "kept")
    store.write(NOTES, {"deleted": None})
    assert not sweep_due(store)

    clock.now += HOUR
    [swept] = sweep_due(store)
    assert swept.freed_bytes > swept.written_bytes
    assert values(store) == {"kept": {"is": "kept"}}
    assert "replaced" not in stored_text(blobs)
    assert "deleted" not in stored_text(blobs)
    clock.now += 1000 * HOUR
    assert not sweep_due(store)


def test_each_item_is_swept_once_it_expires_and_at_last_the_name(store, blobs, clock):
    put(store, "brief", ttl=5)
    put(store, "lasting", ttl=600)
    clock.now += 5 * MINUTE
    sweep_due(store)
    assert "brief" not in stored_text(blobs)
    assert store.get(NOTES, "lasting")

    clock.now += 595 * MINUTE
    sweep_due(store)
    assert values(store).keys() == {"lasting"}
    clock.now += 2 * HOUR
    sweep_due(store)
    assert "lasting" not in stored_text(blobs)
    assert "ada" not in stored_text(blobs)


def test_erasing_takes_a_namespace_and_those_under_it_and_leaves_it_usable(store, blobs):
    for namespace in (NOTES, (*NOTES, "mail"), ("users", "adam")):
        put(store, "a", {"of": "-".join(namespace)}, namespace)
    assert sweeping.erase(cold(store), NOTES) == 2
    assert "'ada'" not in stored_text(blobs)
    assert "mail" not in stored_text(blobs)
    assert store.namespaces() == [("users", "adam")]
    assert store.get(NOTES, "a") is None
    put(store, "b")
    assert values(store).keys() == {"b"}


def test_erasing_needs_a_label(store):
    with pytest.raises(InvalidError, match="at least one label"):
        sweeping.erase(store, [])


@pytest.mark.parametrize("which", [0, 1])
def test_damage_is_named_and_never_swept_over_and_can_be_erased(store, blobs, which):
    for key in "abc":
        put(store, key)
    put(store, "a", namespace=("whole",))
    key = commits(store)[which]
    blobs.objects[key] = blobs.objects[key][:-1]

    for attempt in (values, lambda s: put(s, "d"), lambda s: sweeping.sweep(s, keys.log_of(key))):
        with pytest.raises(DamageError, match=key):
            attempt(cold(store))
    damage = {finding.name: finding.damage for finding in survey(store)}
    assert (key in damage["users.ada"], damage["whole"]) == (True, None)

    sweeping.erase(cold(store), NOTES)
    assert [finding.name for finding in survey(store)] == ["whole"]


def test_a_lost_name_is_damage_that_a_sweep_mends(store, blobs):
    put(store, "a")
    blobs.delete([keys.name(NOTES)])
    [finding] = survey(store)
    assert keys.name(NOTES) in finding.damage
    sweeping.sweep(store, finding.log)
    assert store.namespaces() == [NOTES]
