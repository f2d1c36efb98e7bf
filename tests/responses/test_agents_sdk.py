"""openai-agents as the client. Its tracing is off, so it calls only the stack's API."""

import asyncio

import agents
import httpx2
import pytest
from openai import AsyncOpenAI

from tests.responses.app import Verdict
from tests.responses.clients import KEY, said
from tests.support.model import calls, fails, says

agents.set_tracing_disabled(True)


@agents.function_tool
def weather(city: str) -> str:
    """Today's weather."""
    return f"snow in {city}"


@pytest.fixture(params=["blocking", "streamed", "by id"])
def run(request, stack):
    async def run(name, prompt, **definition):
        async with AsyncOpenAI(
            base_url=f"{stack.url}/v1",
            api_key=KEY,
            http_client=httpx2.AsyncClient(trust_env=False),
            _strict_response_validation=True,
        ) as client:
            model = agents.OpenAIResponsesModel(name, client)
            agent = agents.Agent("front", instructions="Be kind.", model=model, **definition)
            if request.param != "streamed":
                by_id = request.param == "by id"
                return await agents.Runner.run(agent, prompt, auto_previous_response_id=by_id)
            result = agents.Runner.run_streamed(agent, prompt)
            async for _ in result.stream_events():
                pass
            return result

    return lambda *args, **definition: asyncio.run(run(*args, **definition)).final_output


def results(stack, prompt):
    return [content for role, content in said(stack, prompt) if role == "tool"]


def test_each_side_runs_its_own_tools(stack, run):
    prompt = stack.model.script(
        calls(("add", {"a": 1, "b": 2}), text="Adding."),
        calls("refuse"),
        calls(("weather", {"city": "Oslo"})),
        says("3, and snow."),
    )
    assert run("main", prompt, tools=[weather]) == "3, and snow."
    added, refused, theirs = results(stack, prompt)
    assert (added, theirs) == ("3", "snow in Oslo") and "No such order." in refused


def test_a_hosted_mcp_tool_answers_approvals(stack, run, key):
    prompt = stack.model.script(
        calls(("refund", {"key": key})), calls(("weather", {"city": "Oslo"})), says("Paid.")
    )
    ours = agents.HostedMCPTool(
        {"type": "mcp", "server_label": "stepwell"},
        on_approval_request=lambda request: {"approve": request.data.name == "refund"},
    )
    assert run("main", prompt, tools=[ours, weather]) == "Paid."
    assert results(stack, prompt) == [f"refunded {key}", "snow in Oslo"]
    assert len(stack.records(key)) == 1


def test_an_output_type_is_parsed(stack, run):
    prompt = stack.model.script(says('{"title": "Up", "stars": 5}'))
    assert run("critic", prompt, output_type=Verdict) == Verdict(title="Up", stars=5)


def test_a_failed_job_raises(stack, run):
    with pytest.raises(agents.AgentsException, match="bad model"):
        run("main", stack.model.script(fails(400, "bad model")))
