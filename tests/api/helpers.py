import json


def submit(api, **fields):
    response = api.post("/v1/jobs", content=json.dumps({"agent": "desk", "input": "Hi"} | fields))
    assert response.status_code == 202, response.text
    return response.json()


def finished(api, **fields):
    return api.post(f"/v1/jobs/{submit(api, **fields)['id']}/cancel").json()


def upload(api, name="a.txt", data=b"hello"):
    response = api.post("/v1/files", files={"file": (name, data)})
    assert response.status_code == 201, response.text
    return response.json()


def messages(api, job):
    return api.get(f"/v1/jobs/{job['id']}/messages").json()["data"]


def refusal(response, status, code):
    """The message of an error that has this status and code, in our form."""
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert response.json() == {"error": {"code": code, "message": error["message"]}}
    return error["message"]


def events(lines):
    """Each event of a stream, once its id has been checked against its seq."""
    for line in lines:
        if line.startswith("id: "):
            event = json.loads(next(lines).removeprefix("data: "))
            assert line == f"id: {event['seq']}"
            yield event
        else:
            assert line in ("", ": heartbeat")
