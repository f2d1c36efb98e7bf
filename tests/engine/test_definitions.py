import pytest

from stepwell import Agent, App, DefinitionError, Hooks, Model


def add(a: int, b: int) -> int:
    return a + b


class Misspelt(Hooks):
    def before_modle(self, ctx, request): ...


class WantsDeltas(Hooks):
    events = frozenset({"text.delta"})


UNPRICED = Model("llama", base_url="http://127.0.0.1:1/v1")


@pytest.mark.parametrize(
    ("define", "fix"),
    [
        (lambda: Agent("a", max_iteration=3), "max_iterations"),
        (lambda: Agent("a b"), "A-Z"),
        (lambda: Agent("a", tools=[add, add]), "2 tools named 'add'"),
        (lambda: Agent("a", tools=add), "must be a list"),
        (lambda: Agent("a", tools=[Agent("b")]), "b.as_tool()"),
        (lambda: Agent("a", on_limit="summarise"), "'summarize'"),
        (lambda: Agent("a", max_iterations=0), "1 or more"),
        (lambda: Agent("a", timeout="30"), "a number above 0"),
        (lambda: Agent("a", output=Agent), "pydantic"),
        (lambda: Agent("a", model=UNPRICED, max_cost_usd=1), "Model(price=...)"),
        (lambda: Agent("a", hooks=[Hooks]), "write Hooks()"),
        (lambda: Agent("a", hooks=[Misspelt()]), "Name it before_model"),
        (lambda: Agent("a", hooks=[WantsDeltas()]), "job.finished"),
        (lambda: App([]), "a list of agents"),
        (lambda: App([Agent("a"), Agent("a")]), "Two agents are named 'a'"),
        (lambda: App([Agent("a", tools=[Agent("a").as_tool()])]), "Two agents are named 'a'"),
        (lambda: App([Agent("a")], life_span=None), "lifespan"),
    ],
)
def test_a_mistake_fails_at_once_with_its_fix(define, fix):
    with pytest.raises(DefinitionError) as raised:
        define()
    assert fix in str(raised.value)
