"""Each method of both clients, against the real API and engine."""

import uuid

import pytest

from stepwell import ApiError, StepwellError
from stepwell.events import EVENT_TYPES, JobFinished, TextDelta
from tests.cli.conftest import dev, scripted_model  # noqa: F401


@pytest.fixture
def client(connect, dev):  # noqa: F811
    return connect(dev.env["STEPWELL_URL"])


def test_a_job_can_be_run_read_and_deleted(client):
    chat = f"chat.{uuid.uuid4().hex}"
    job = client.run("support", "Where is A-1001?", conversation_id=chat, metadata={"n": [1]})
    assert (job.status, job.metadata) == ("succeeded", {"n": [1]})
    assert [listed.id for listed in client.list(conversation_id=chat)] == [job.id]
    assert [call.attempts for call in client.tool_calls(job.id)] == [1, 2]
    assert client.messages(job.id)[-1]["content"] == job.output
    assert client.conversation(chat).job_ids == [job.id]

    events = list(client.events(job.id))
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert all(type(e) is EVENT_TYPES[e.type] and not e.model_extra for e in events)
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == job.output
    assert isinstance(events[-1], JobFinished) and events[-1].usage == job.usage
    assert list(client.events(job.id, after=3)) == events[3:]
    assert list(client.events(job.id, after=len(events))) == []

    client.delete(job.id)
    with pytest.raises(ApiError) as caught:
        client.get(job.id)
    assert (caught.value.status, caught.value.code) == (404, "not_found")


def test_a_conversation_can_be_deleted(client):
    job = client.run("support", "Hello")
    client.delete_conversation(job.conversation_id)
    with pytest.raises(ApiError, match=job.conversation_id):
        client.conversation(job.conversation_id)


def test_a_waiting_job_can_be_decided_and_steered(client):
    job = client.get(client.submit("careful", "A-1 and A-2").id, wait=60)
    first, second = job.pending_approvals
    client.send(job.id, "Thanks", deliver="follow_up")
    client.deny(job.id, first.call_id, reason="No")
    assert client.get(job.id, wait=0.2, until="final").status == "waiting"
    client.approve(job.id, second.call_id, by="ada")
    assert client.get(job.id, wait=3600, until="final").iterations == 3
    assert [call.outcome for call in client.tool_calls(job.id)] == ["denied", "ok"]


def test_a_record_stands_for_its_id_and_a_lone_waiting_call_needs_none(client):
    job = client.get(client.submit("careful", "A-1 and A-2"), wait=60)
    with pytest.raises(StepwellError, match="2 calls wait"):
        client.approve(job)
    client.deny(job, job.pending_approvals[0].call_id)
    client.approve(job)
    assert list(client.events(job))[-1].status == "succeeded"
    assert [call.outcome for call in client.tool_calls(job)] == ["denied", "ok"]
    with pytest.raises(StepwellError, match="It is succeeded"):
        client.deny(job)
    assert client.download(client.upload(b"text")) == b"text"


def test_a_callers_idempotency_key_names_one_job(client):
    key = f"order {uuid.uuid4()} é"
    job = client.submit("slow", "A-1", idempotency_key=key)
    assert client.submit("slow", "A-1", idempotency_key=key).id == job.id
    assert client.cancel(job.id).status == "cancelled"


def test_a_file_comes_back_as_it_was_sent(client, tmp_path):
    path = tmp_path / "résumé.txt"
    path.write_bytes(b"one\r\ntwo")
    file = client.upload(path)
    assert (file.name, file.media_type) == (path.name, "text/plain")
    assert client.download(file.id) == b"one\r\ntwo"
    assert client.run("support", "Hello", files=[file]).files == [file]


def test_agents_are_listed_with_their_tools(client):
    support = next(agent for agent in client.agents() if agent.name == "support")
    assert [tool.name for tool in support.tools] == ["find_order", "track_parcel"]
