import pytest

from tests.api.helpers import events, finished, refusal, submit


def seqs(api, job, headers=None, **query):
    text = api.get(f"/v1/jobs/{job['id']}/events", params=query, headers=headers).text
    return [event["seq"] for event in events(iter(text.splitlines()))]


def test_a_stream_beats_while_quiet_and_ends_after_the_job(api):
    path = f"/v1/jobs/{submit(api)['id']}"
    with api.stream("GET", f"{path}/events") as response:
        assert response.headers["Content-Type"].startswith("text/event-stream")
        assert response.headers["X-Accel-Buffering"] == "no"
        lines = response.iter_lines()
        assert next(events(lines))["type"] == "job.queued"
        assert [next(lines), next(lines)] == ["", ": heartbeat"]
        api.post(f"{path}/cancel")
        assert [event["type"] for event in events(lines)] == ["message.added", "job.finished"]


def test_a_reader_resumes_after_the_header_or_else_the_parameter(api):
    job = finished(api)
    assert seqs(api, job) == [1, 2, 3]
    assert seqs(api, job, after=1) == [2, 3]
    assert seqs(api, job, {"Last-Event-ID": "2"}, after=1) == [3]


def test_a_cursor_past_the_end_replays_the_log(api):
    assert seqs(api, finished(api), after=99) == [1, 2, 3]


def test_a_reconnect_after_the_end_is_204(api):
    response = api.get(f"/v1/jobs/{finished(api)['id']}/events", headers={"Last-Event-ID": "3"})
    assert (response.status_code, response.content) == (204, b"")


@pytest.mark.parametrize("last", ["x", "-1", "9" * 5000], ids=["word", "negative", "huge"])
def test_a_last_event_id_that_is_no_seq_is_refused(api, last):
    response = api.get(f"/v1/jobs/{finished(api)['id']}/events", headers={"Last-Event-ID": last})
    assert "`Last-Event-ID`" in refusal(response, 422, "invalid_request")


def test_text_cannot_forge_a_frame_for_any_way_of_splitting_lines(api):
    ends = ["\n", "\r", "\r\n", "\x0b", "\x1c", "\x85", "\u2028", "\u2029"]
    text = "".join(f'{end}{end}id: 9{end}data: {{"seq":9}}' for end in ends)
    stream = api.get(f"/v1/jobs/{finished(api, input=text)['id']}/events").text
    _, added, _ = events(iter(stream.splitlines()))
    assert added["message"]["content"] == text


def test_a_log_longer_than_one_read_comes_whole(api):
    history = [{"role": "user", "content": "x" * 20_000}] * 50
    assert seqs(api, finished(api, history=history)) == list(range(1, 54))
