"""What users and models may well do, and must not break a job or get past an approval."""

import os
import secrets
from collections.abc import Iterable

import pytest
from pydantic import BaseModel, Field, field_validator
from structlog.testing import capture_logs

from stepwell import (
    Agent,
    App,
    Continue,
    DefinitionError,
    Hooks,
    Model,
    Stop,
    ToolContext,
    ToolResult,
    code_tool,
    tool,
)
from stepwell.agents.output import OutputType
from stepwell.core.decisions import InvalidOutput
from stepwell.testing import Harness, call


class Payment(BaseModel):
    amount: float
    reference: str = Field(default_factory=secrets.token_hex)
    account: str = Field("main", exclude=True)


class Count(BaseModel):
    n: int

    @field_validator("n")
    @classmethod
    def known(cls, n):
        return {1: 1}[n]


@tool(approval=lambda ctx, args: args["payment"].amount > 100)
def pay(payment: Payment) -> str:
    return f"{payment.reference} {payment.account}"


def hook(**methods):
    return type("Mine", (Hooks,), {name: staticmethod(f) for name, f in methods.items()})()


@pytest.fixture
def start():
    harnesses = []

    def start(*replies, **options):
        harnesses.append(harness := Harness(App([Agent("a", **options)])))
        harness.script("a", *replies, otherwise="done")
        return harness

    yield start
    for harness in harnesses:
        harness.close()


def result_of(start, function, **options):
    harness = start(call("f"), tools=[tool(function, name="f")], **options)
    job = harness.run("a", "Go.")
    assert job.status == "succeeded"
    return harness.tool_calls(job)[0]


@pytest.mark.parametrize("amount", ["NaN", "inf"])
def test_a_nested_non_finite_number_does_not_slip_past_an_approval(start, amount):
    record = start(tools=[pay]).call_tool("a", pay, {"payment": {"amount": amount}})
    assert record.outcome == "invalid" and "finite" in record.content


def test_what_runs_is_what_was_shown_with_its_defaults_and_excluded_fields(start):
    harness = start(call(pay, payment={"amount": 500, "account": "other"}), tools=[pay])
    job = harness.run("a", "Go.")
    shown = job.pending_approvals[0].arguments["payment"]
    assert shown["account"] == "other"
    assert harness.tool_calls(harness.approve(job))[0].content == f"{shown['reference']} other"


def test_code_cannot_call_a_tool_that_the_job_hides(start):
    code = call("run_python", code="pay(payment={'amount': 1})")
    harness = start(code, tools=[pay, code_tool(tools=[pay])])
    [record] = harness.tool_calls(harness.run("a", "Go.", tools=["run_python"]))
    assert "pay is not available" in record.content


def test_a_root_waits_only_once_it_has_all_of_its_childs_approvals():
    child = Agent("child", tools=[pay])
    with Harness(App([Agent("root", tools=[child.as_tool()])])) as harness:
        harness.script("root", call("child", input="Pay."))
        harness.script("child", [call(pay, payment={"amount": 500})] * 2)
        job = harness.submit("root", "Go.")
        while harness.get(job).status != "waiting":
            assert harness.step()
        assert len(harness.get(job).pending_approvals) == 2


def test_an_argument_that_can_be_read_only_once_is_refused():
    def total(numbers: Iterable[int] | None) -> int: ...

    with pytest.raises(DefinitionError, match="Make it a list"):
        tool(total)


def test_a_lazy_result_is_read_as_part_of_the_tool(start):
    assert result_of(start, lambda: map(int, "13")).content == "[1,3]"
    assert "ValueError" in result_of(start, lambda: map(int, "1x3")).content


def test_a_fault_beside_the_content_does_not_fail_the_call(start):
    def spoils(ctx: ToolContext):
        ctx.state["bad"] = object()
        return ToolResult("paid", data=object(), stop=None)

    record = result_of(start, spoils)
    assert (record.ok, record.content, list(record.data)) == (True, "paid", ["dropped"])


def test_half_a_character_in_a_record_or_an_error_is_replaced(start):
    broken = os.fsdecode(b"caf\xe9")
    payment = Payment.model_construct(amount=1.0, reference=broken)
    assert "caf\ufffd" in result_of(start, lambda: payment).content

    def fails(ctx, request):
        raise ValueError(broken)

    error = start(hooks=[hook(before_model=fails)]).run("a", "Go.").error
    assert error.code == "hook_error" and error.message.endswith("caf\ufffd")


def test_what_after_tool_withholds_stays_out_of_the_log(start):
    secret = "card " + "4242"
    with capture_logs() as logs:
        parses = hook(after_tool=lambda ctx, call, result: int(result.content))
        assert "withheld" in result_of(start, lambda: secret, hooks=[parses]).content
    [failure] = [entry for entry in logs if entry["event"] == "hook.failed"]
    assert failure["exception"].endswith("ValueError") and secret not in str(logs)


@pytest.mark.parametrize(
    "methods",
    [
        {"after_iteration": lambda ctx, reply, results: Continue(["fix a", "fix b"])},
        {"before_model": lambda ctx, request: ctx.emit({"done": 5})},
        {"before_model": lambda ctx, request: request.messages.append("hello")},
    ],
)
def test_a_hooks_mistake_is_named_as_the_hooks(start, methods):
    assert start(hooks=[hook(**methods)]).run("a", "Go.").error.code == "hook_error"


def test_stop_answers_for_this_job_only(start):
    stops = {"bare": Stop(), "refuse": Stop("No.")}
    harness = start(hooks=[hook(before_model=lambda ctx, r: stops.get(r.messages[-1]["content"]))])
    outputs = [harness.run("a", text, conversation_id="c").output for text in ("hi", *stops)]
    assert outputs == ["done", None, "No."]
    assert harness.conversation("c").messages[-1] == {"role": "assistant", "content": "No."}


def test_a_cost_limit_refuses_a_switch_to_a_model_with_no_price(start):
    switch = hook(before_model=lambda ctx, request: setattr(request, "model", "vllm:mine"))
    harness = start(model=Model("vllm:mine", price=(1, 1)), hooks=[switch], max_cost_usd=1)
    assert harness.run("a", "Go.").error.code == "unpriced_model"


@pytest.mark.parametrize(("content", "stop_reason"), [({"n": "1"}, "tool"), ("nope", None)])
def test_a_stop_result_ends_a_typed_job_only_if_it_fits(start, content, stop_reason):
    stops = tool(lambda: ToolResult(content, stop=True), name="f")
    job = start(call("f"), {"n": 1}, tools=[stops], output=Count).run("a", "Go.")
    assert (job.output, job.stop_reason) == ({"n": 1}, stop_reason)


@pytest.mark.parametrize("text", ['{"n":1}\nHope that helps.', 'So [sic]:\n```json\n{"n":1}\n```!'])
def test_an_answer_is_found_among_a_models_words(text):
    assert OutputType("test", Count).parse(text).n == 1


@pytest.mark.parametrize(
    "text", ['{"n": 2}', "```json" + "\n" * 100_000 + "x"], ids=["validator", "unclosed"]
)
def test_any_other_answer_is_invalid(text):
    with pytest.raises(InvalidOutput):
        OutputType("test", Count).parse(text)


def test_of_several_files_with_one_name_a_tool_reads_the_newest(start):
    def read(ctx: ToolContext) -> str:
        return ctx.read_file("data.csv").decode()

    harness = start(tools=[read])
    for text in "abcdef":
        harness.script("a", call(read), "Read.")
        file = harness.upload(text.encode(), name="data.csv")
        job = harness.run("a", "Go.", files=[file], conversation_id="c")
        assert harness.tool_calls(job)[0].content == text
