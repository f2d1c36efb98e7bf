import pytest

from tests.api.helpers import refusal, upload


@pytest.mark.parametrize("data", [b"", bytes(range(256)) * 8000], ids=["empty", "2 MB"])
def test_an_upload_downloads_unchanged_as_an_attachment(api, data):
    file = upload(api, "page.html", data)
    assert (file["name"], file["media_type"], file["size"]) == ("page.html", "text/html", len(data))
    response = api.get(f"/v1/files/{file['id']}")
    assert response.content == data
    assert response.headers["Content-Disposition"] == 'attachment; filename="page.html"'
    assert response.headers["X-Content-Type-Options"] == "nosniff"


def test_a_raw_body_takes_its_type_from_its_name(api):
    as_curl = {"Content-Type": "application/x-www-form-urlencoded"}
    file = api.post("/v1/files?name=a.pdf", content=b"%PDF", headers=as_curl).json()
    assert file["media_type"] == "application/pdf"
    assert api.get(f"/v1/files/{file['id']}").content == b"%PDF"


@pytest.mark.parametrize(
    ("sent", "kept", "disposition"),
    [
        ("../../notes.txt", "notes.txt", 'filename="notes.txt"'),
        ("C:\\Users\\ada\\a.csv", "a.csv", 'filename="a.csv"'),
        ("a\r\nb\u202e.txt", "a__b_.txt", 'filename="a__b_.txt"'),
        ("..", "file", 'filename="file"'),
        ('é".txt', 'é".txt', "filename=\"__.txt\"; filename*=UTF-8''%C3%A9%22.txt"),
        ("x" * 300 + ".pdf", "x" * 196 + ".pdf", f'filename="{"x" * 196}.pdf"'),
    ],
    ids=["folders", "windows", "controls", "dots", "accent and quote", "long"],
)
def test_a_name_is_made_safe(api, sent, kept, disposition):
    file = api.post("/v1/files", params={"name": sent}, content=b"x").json()
    assert file["name"] == kept
    headers = api.get(f"/v1/files/{file['id']}").headers
    assert headers["Content-Disposition"] == f"attachment; {disposition}"


def test_an_upload_without_a_file_is_told_how_to_send_one(api):
    assert "?name=" in refusal(api.post("/v1/files", content=b"x"), 422, "invalid_request")
    response = api.post("/v1/files", files={"document": ("a", b"x")})
    assert "`file`" in refusal(response, 422, "invalid_request")


PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\nthe first half'


@pytest.mark.parametrize(
    ("options", "body"), [("", PART), ("; boundary=b", b"x"), ("; boundary=b", PART)]
)
def test_broken_multipart_is_400(api, options, body):
    headers = {"Content-Type": f"multipart/form-data{options}"}
    refusal(api.post("/v1/files", content=body, headers=headers), 400, "malformed_body")


def test_the_size_limit_is_of_the_file_and_not_of_its_wrapping(start_api):
    api = start_api(max_file_bytes=1000).client()
    assert upload(api, data=b"x" * 1000)["size"] == 1000
    refusal(api.post("/v1/files", files={"file": ("a", b"x" * 1001)}), 413, "too_large")
    refusal(api.post("/v1/files?name=a", content=b"x" * 1001), 413, "too_large")
