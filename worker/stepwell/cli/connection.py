"""What the client commands share: two options, and how patient they are with the API."""

import sys
from typing import Annotated

import typer

from stepwell.client import Client

Url = Annotated[str | None, typer.Option(help="The API's address. Default: STEPWELL_URL.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def connect(url: str | None) -> Client:
    """Gives up soon at first, when the likely cause is an API that nobody started."""
    return Client(url, retry_for=2)


def stay_connected(client: Client) -> None:
    """Once the API has answered, an outage is likely a restart, and the job goes on."""
    client.retry_for = 300


def text_or_stdin(argument: str) -> str:
    if argument == "-":
        return sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    return argument
