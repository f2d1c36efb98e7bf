"""Opt-in, by `make test-real-model`: a small real model uses a tool through the real stack."""

import time

import pytest

from tests.real_model import llama
from tests.support.checks import assert_valid_transcript, text_for_reader

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(3600)]  # With the first download.


@pytest.fixture(scope="module")
def stack(start_shared_stack):
    with llama.serve() as url:
        yield start_shared_stack("tests.real_model.app:app", env={"REAL_MODEL_URL": url})


@pytest.mark.parametrize("tool_calling", ["native", "text"])
def test_a_real_model_answers_from_a_tools_result(stack, tool_calling):
    started = time.monotonic()
    job = stack.submit(tool_calling, "What is the weather in Paris?")
    while not (job := stack.job(job, wait=30, until="final"))["finished_at"]:
        pass
    events, calls = stack.events(job), stack.tool_calls(job)
    print(f"\n{tool_calling}: {job['status']} in {time.monotonic() - started:.0f} s")
    print("  calls:  ", [(call["tool"], call["arguments"]) for call in calls])
    print("  retries:", [event["reason"] for event in events if event["type"] == "model.retrying"])
    print("  output: ", job["output"] or job["error"])
    print("  usage:  ", job["usage"])

    assert job["status"] == "succeeded"
    assert (calls[0]["tool"], calls[0]["arguments"]) == ("get_weather", {"city": "Paris"})
    assert "17" in job["output"]
    assert text_for_reader(events).endswith(job["output"])
    assert "final_answer" not in text_for_reader(events)
    assert_valid_transcript(stack.messages(job))
