from hypothesis import given, settings
from hypothesis import strategies as st

from kernelyard.pipeline.scheduling.batching import divide
from kernelyard.pipeline.scheduling.graph import Graph, Input
from support.graphs import node


def batches_of(nodes, workers=2):
    graph = Graph(nodes)
    return divide(graph, list(graph.nodes), {key: each.cost for key, each in graph.nodes.items()}, workers)


@st.composite
def graphs(draw):
    nodes = []
    for number in range(draw(st.integers(1, 25))):
        needs = draw(st.lists(st.sampled_from(nodes), max_size=3)) if nodes else []
        fields = {"cost": draw(st.sampled_from([0.001, 0.03, 2])), "affinity": draw(st.sampled_from([None, "a", "b"]))}
        nodes.append(node(f"n{number}", "total", *(Input(need.key) for need in needs), **fields))
    return nodes


@given(graphs())
@settings(derandomize=True, deadline=None, max_examples=60)
def test_each_node_runs_once_and_after_what_it_needs(nodes):
    graph, batches = Graph(nodes), batches_of(nodes)
    assert sorted(key for batch in batches for key in batch.keys) == sorted(graph.nodes)
    for position, batch in enumerate(batches):
        assert all(other < position for other in batch.after)
        known = {key for other in batch.after for key in batches[other].keys}
        for key in batch.keys:
            assert known.issuperset(graph.needs[key])
            known.add(key)
    for affinity in "ab":
        family = {key for key in graph.finals if graph.nodes[key].affinity == affinity}
        assert any(family.issubset(batch.keys) for batch in batches)


def test_a_node_travels_with_its_only_reader_and_a_shared_one_goes_first():
    nodes = [node("common", "same", 1)]
    for name, cost in (("short", 1), ("long", 5)):
        nodes += node(f"{name} ir", "same", Input("common")), node(name, "same", Input(f"{name} ir"), cost=cost)
    assert [(batch.keys, batch.after) for batch in batches_of(nodes)] == [
        (["common"], []),
        (["long ir", "long"], [0]),
        (["short ir", "short"], [0]),
    ]


def test_small_nodes_are_joined_into_batches_that_shorten():
    sizes = [len(batch.keys) for batch in batches_of([node(str(number), "same", 1) for number in range(2000)])]
    assert len(sizes) < 60
    assert sizes[0] > 10 * sizes[-2]


def test_a_batch_has_one_environment_and_a_fresh_node_is_alone():
    nodes = [node(key, "same", 1, environment=(("X", key[0]),), fresh=key == "a3") for key in ("a1", "b1", "a2", "a3")]
    assert [batch.keys for batch in batches_of(nodes)] == [["a1", "a2"], ["b1"], ["a3"]]
