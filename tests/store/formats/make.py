"""Dumps a Redis with jobs in every state to `v<format version>.json`, beside this file.

    python -m tests.store.formats.make

Run it once for each new format version, and commit the file. Never remake the file of a version
that was released: if `test_formats.py` fails on it, users' stored jobs would fail too.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from stepwell.core.jobs import FORMAT_VERSION
from tests.store.keys import dump
from tests.support.model import Gate, calls, says
from tests.support.processes import wait_until
from tests.support.stack import Stack

APP = "tests.store.formats.app:app"
FOLDER = Path(__file__).parent


def leave_jobs_in_every_state(stack):
    def submit(case, *turns, **fields):
        prompt = stack.model.script(*turns)
        return stack.client.submit("main", prompt, metadata={"case": case}, **fields)

    def await_approval(job):
        assert stack.client.get(job.id, wait=60).status == "waiting"

    submit("finished", calls(("note", {"text": "héllo"})), says("Noted."), user="ann")
    stack.await_records("notified")
    await_approval(submit("waiting", calls(("refund", {"cents": 5}))))
    task = stack.model.script(calls(("refund", {"cents": 7})))
    await_approval(submit("parent", calls(("helper", {"input": task}))))

    busy = submit("mid-tool", calls(("note", {"text": "a"}), "pay", "look_up"), conversation_id="c")
    stack.await_records("pay")
    stack.await_records("look_up")
    wait_until(lambda: stack.client.tool_calls(busy.id)[0].status == "finished")
    stack.client.send(busy.id, "a steer")
    stack.client.send(busy.id, "a follow-up", deliver="follow_up")
    submit("in line", conversation_id="c")
    gate = Gate()
    submit("mid-reply", says("Half a", gate))
    wait_until(gate.reached.is_set)

    stack.workers[0].kill()
    stack.client.cancel(submit("cancelled").id)  # Its hook has yet to run.
    file = stack.http.post("/v1/files", files={"file": ("in.txt", b"an upload")}).json()
    stack.client.submit(
        "main", "Read it.", files=[file["id"]], metadata={"case": "queued"}, idempotency_key="key"
    )
    stack.api.kill()


def main():
    path = FOLDER / f"v{FORMAT_VERSION}.json"
    if path.exists():
        sys.exit(f"{path.name} exists. Delete it first, if that version was never released.")
    with tempfile.TemporaryDirectory() as folder, Stack(APP, folder) as stack:
        leave_jobs_in_every_state(stack)
        keys = dump(stack.redis.client)
    # Workers are named after their machine.
    keys = {key: keys[key] for key in keys if not key.endswith((":workers", ":consumes"))}
    stored = {"made_at_ms": round(time.time() * 1000), "keys": keys}
    path.write_text(json.dumps(stored, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
