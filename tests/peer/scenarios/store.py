def item_life(c):
    namespace = [c.name, "notes"]
    c.store.put_item(namespace, "k", {"n": 1, "nested": {"é": [None]}})
    c.store.get_item(namespace, "k")
    c.store.put_item(namespace, "k", {"n": 2}, ttl=60)
    c.store.get_item(namespace, "k", refresh_ttl=True)
    c.store.delete_item(namespace, "k")
    c.store.get_item(namespace, "k")
    c.store.delete_item(namespace, "k")


def refused_items(c):
    c.store.put_item([], "k", {})
    c.store.put_item([""], "k", {})
    c.store.put_item(["langgraph"], "k", {})
    c.store.put_item([c.name], "k", "text")
    c.quiet.store.put_item([c.name], "k", {"n": 1})
    c.store.search_items([c.name], filter={"n": {"$near": 1}})


def item_search(c):
    for n, text in enumerate(["aaa", "abb", "bbb"]):
        c.quiet.store.put_item([c.name, text], "k", {"n": n, "text": text, "by": {"a": n, "b": 0}})
    for filter in ({"n": 1}, {"n": {"$gt": 1}}, {"n": {"$lte": 0}}, {"by": {"a": 2}}):
        c.store.search_items([c.name], filter=filter)
    c.store.search_items([c.name], query="a")
    c.store.search_items([c.name], query="b", filter={"n": {"$ne": 2}}, limit=1, offset=1)
    c.store.put_item([c.name, "abb"], "hidden", {"text": "a"}, index=False)
    c.store.search_items([c.name, "abb"], query="a")
    c.store.search_items([c.name, "ab"])


def order_of_items(c):
    for key in "bca":
        c.quiet.store.put_item([c.name], key, {})
    c.store.search_items([c.name])


def namespaces(c):
    for labels in (["b", "x"], ["a", "y", "z"], ["a", "x"]):
        c.quiet.store.put_item([c.name, *labels], "k", {})
    c.store.list_namespaces([c.name])
    c.store.list_namespaces([c.name], suffix=["x"])
    c.store.list_namespaces([c.name, "*", "y"])
    c.store.list_namespaces([c.name], max_depth=2, limit=1, offset=1)
