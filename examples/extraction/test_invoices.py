from pathlib import Path

import pytest
from batch import extract
from invoices import app

from stepwell.testing import Harness

INBOX = Path(__file__).parent / "inbox"
PAPER = {
    "seller": "Sample Paper Co.",
    "number": "P-2041",
    "issued": "2026-03-03",
    "currency": "EUR",
    "lines": [
        {"description": "A4", "amount": "45.00"},
        {"description": "Delivery", "amount": "5.00"},
    ],
    "total": "50.00",
}


@pytest.fixture
def harness():
    with Harness(app) as harness:
        yield harness


def test_lines_that_do_not_add_up_go_back_to_the_model(harness):
    harness.script("extractor", PAPER | {"lines": PAPER["lines"][:1]}, PAPER)
    [row] = extract(harness, [INBOX / "paper.txt"])

    assert row["invoice"] == PAPER
    assert "add up to 45.00" in harness.requests("extractor")[1].messages[-1]["content"]


def test_a_bad_file_does_not_stop_the_batch(harness):
    def read(request):
        return PAPER if "P-2041" in str(request.messages[0]) else "I cannot read this."

    harness.script("extractor", otherwise=read)
    paths = [INBOX / name for name in ("missing.txt", "repair.txt", "paper.txt")]
    missing, unread, paper = extract(harness, paths)

    assert "missing.txt" in missing["error"]
    assert "does not fit the schema" in unread["error"]
    assert paper == {"file": str(paths[2]), "invoice": PAPER}
