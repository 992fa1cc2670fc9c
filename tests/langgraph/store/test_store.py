"""`AgentVisorStore` in one's own process."""

import asyncio
import json
import math
import random
import zlib

import pytest
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from agentvisor.langgraph import AgentVisorStore
from agentvisor.model.errors import InvalidError
from tests.support.logs import MemoryStore

LABELS = ["a", "ab", "b", "é/ ü"]
WORDS = ["tea", "rain", "chess", "jazz"]


def embed(texts):
    return [[(r := random.Random(zlib.crc32(t.encode()))).gauss(), r.gauss(), 1] for t in texts]


async def aembed(texts):
    return embed(texts)


def random_op(chance, serial):
    def labels(least, among=LABELS):
        return tuple(chance.choices(among, k=chance.randint(least, 2)))

    namespace, key, word = labels(1), chance.choice("xyz"), chance.choice(WORDS)
    number = chance.randrange(5)
    match chance.choice(["put"] * 4 + ["delete", "get", "search", "search", "list"]):
        case "put":
            value = {
                "n": number,
                "text": f"{word} {serial}",
                "meta": {"word": word, "tags": [f"{word} {serial} {n}" for n in range(number)]},
                "pair": [number % 2, word],
            }
            index = chance.choice(
                [None, None, False, ["meta.tags[*]"], ["{text,absent}"], ["absent"]]
            )
            return PutOp(namespace, key, value, index)
        case "delete":
            return PutOp(namespace, key, None)
        case "get":
            return GetOp(namespace, key)
        case "search":
            filters = [
                {"n": {chance.choice(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"]): number}},
                {"n": {"$gt": 0, "$lt": "3.5"}, "meta": {"word": word}},
                {"pair": [{"$ne": 0}, word]},
                {"absent": None, "n": number},
                None,
            ]
            return SearchOp(labels(0), chance.choice(filters), 99, 0, chance.choice([word, None]))
    kinds = chance.sample(["prefix", "suffix"], chance.randint(0, 2))
    conditions = tuple(MatchCondition(kind, labels(1, [*LABELS, "*"])) for kind in kinds)
    return ListNamespacesOp(conditions, chance.choice([None, 1, 2]), number + 1, number % 2)


def in_memory(items, index):
    """Built afresh, since it goes on listing emptied namespaces and scoring replaced values."""
    store = InMemoryStore(index=index)
    store.batch(sorted(items.values(), key=lambda op: op.namespace))
    return store


def comparable(result):
    if isinstance(result, list):
        return list(map(comparable, result))
    if not hasattr(result, "value"):
        return result
    score = getattr(result, "score", None)
    return result.namespace, result.key, result.value, score and pytest.approx(score, abs=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_it_answers_as_langgraphs_own_store_does(seed):
    chance, blobs, items = random.Random(seed), MemoryStore(), {}
    index = {"dims": 3, "embed": embed, "fields": ["text", "meta.tags[0]"]} if seed % 5 else None
    stores = [AgentVisorStore(blobs, index=index) for _ in range(2)]
    for serial in range(0, 300, 3):
        ops = [random_op(chance, serial + n) for n in range(chance.randint(1, 3))]
        expected = [
            None if type(op) is PutOp else in_memory(items, index).batch([op])[0] for op in ops
        ]
        store = chance.choice(stores)
        for op, whole in zip(ops, expected, strict=True):
            if isinstance(op, SearchOp):
                [page] = store.batch([op._replace(limit=2, offset=1)])
                assert [item.value for item in page] == [item.value for item in whole[1:3]]
        results = store.batch(ops) if serial % 2 else asyncio.run(store.abatch(ops))
        assert comparable(results) == comparable(expected), ops
        for place, op in {op[:2]: op for op in ops if isinstance(op, PutOp)}.items():
            items[place] = op
            if op.value is None:
                del items[place]


@pytest.mark.parametrize("function", [embed, aembed])
async def test_a_sync_or_async_embed_function_serves_both_kinds_of_call(tmp_path, function):
    store = AgentVisorStore(tmp_path, index={"dims": 3, "embed": function, "fields": ["text"]})
    store.put(("n",), "sync", {"text": "tea"})
    await asyncio.gather(*(store.aput(("n",), word, {"text": word}) for word in WORDS[1:]))
    assert store.search(("n",), query="jazz")[0].key == "jazz"
    assert (await store.asearch(("n",), query="tea"))[0].key == "sync"


@pytest.mark.parametrize(
    ("returned", "reason"),
    [
        ([[1, 2]], "dims is 3, but embed returned 2"),
        ([[1, 2, math.nan]], "not finite"),
        ([["1", "2", "3"]], "list of numbers"),
        ([], "for each text"),
        (None, "for each text"),
    ],
)
def test_a_bad_embedding_is_refused_and_none_of_its_batch_is_written(tmp_path, returned, reason):
    store = AgentVisorStore(tmp_path, index={"dims": 3, "embed": lambda texts: returned})
    store.put(("n",), "a", {"v": 1}, index=False)
    with pytest.raises(InvalidError, match=reason):
        store.batch([PutOp(("m",), "b", {}, False), PutOp(("n",), "a", {"v": 2})])
    assert [item.value for item in store.search(())] == [{"v": 1}]


def test_items_embedded_with_other_dimensions_come_last_with_no_score(tmp_path):
    old = AgentVisorStore(tmp_path, index={"dims": 1, "embed": lambda texts: [[1]]})
    old.put(("n",), "old", {})
    new = AgentVisorStore(tmp_path, index={"dims": 3, "embed": embed})
    new.put(("n",), "new", {})
    found = new.search(("n",), query="{}")
    assert [(item.key, item.score) for item in found] == [("new", pytest.approx(1)), ("old", None)]


def test_from_project_takes_the_index_and_ttl_and_the_stacks_place(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "by_length.py").write_text("def embed(texts): return [[1, len(t)] for t in texts]")
    section = {"index": {"dims": 2, "embed": "./by_length.py:embed"}, "ttl": {"default_ttl": 1e-9}}
    config = tmp_path / "langgraph.json"
    config.write_text(json.dumps({"graphs": {"a": "./a.py:a"}, "store": section}))
    monkeypatch.setenv("AGENTVISOR_STORAGE_URL", tmp_path.as_uri())

    store = AgentVisorStore.from_project(config)
    store.put(("n",), "brief", {})
    store.put(("n",), "lasting", {}, ttl=None)

    assert [(i.key, round(i.score)) for i in store.search(("n",), query="..")] == [("lasting", 1)]
    assert AgentVisorStore(tmp_path).erase(("n",)) == 1
    assert store.list_namespaces() == []
