from agentvisor import checkpoint


def errand(given):
    if checkpoint.load(key="shop") is None:
        checkpoint.save("messages", given["messages"])
        checkpoint.save("shop", "bakery")
    answer = checkpoint.ask(f"Go to the {checkpoint.load(key='shop')}?")
    return {"went": answer["approved"]}
