from agentvisor.model.pointer import Layout, Pointer, Proposal

START = Pointer(generation="g", gc_grace=1, position=5, head="five")
FIRST, SECOND = Layout(version=1, name="a"), Layout(version=2, name="b")


def propose(position, layout=START.layout, replaces=None):
    pointer = START.evolve(position=position, head=str(position), layout=layout)
    return Proposal(pointer=pointer, replaces=replaces)


def test_position_only_moves_forward():
    assert START.accept(propose(4)) == START
    assert START.accept(propose(6)) == START.evolve(position=6, head="6")


def test_layout_changes_only_by_compare_and_swap():
    assert START.accept(propose(5, FIRST, replaces=Layout())).layout == FIRST
    assert START.accept(propose(5, FIRST)).layout == Layout()
    swept = START.evolve(layout=Layout(version=1))
    assert swept.accept(propose(6, FIRST, Layout())) == swept.evolve(position=6, head="6")


def test_another_generations_proposal_is_ignored():
    assert START.accept(Proposal(pointer=START.evolve(generation="h", position=9))) == START


def test_proposals_combine_as_if_each_had_been_sent():
    steps = [propose(6, FIRST, Layout()), propose(7, FIRST), propose(8, SECOND, FIRST)]
    combined = steps[0].then(steps[1]).then(steps[2])
    assert START.accept(combined) == START.evolve(position=8, head="8", layout=SECOND)
