"""HTTP through the providers' SDKs, without their request transforms and typed events."""

import asyncio
import contextlib
import functools
import importlib
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from typing import Any, Literal, Protocol
from urllib.parse import parse_qsl

from stepwell.agents.model import Model, is_http_address
from stepwell.core import jsontext
from stepwell.models.assembly import ReplyBuilder
from stepwell.models.errors import ModelError
from stepwell.models.sse import DONE, EventReader

Sdk = Literal["openai", "anthropic"]

_CLIENTS = {"openai": "AsyncOpenAI", "anthropic": "AsyncAnthropic"}
_SHARED_HEADERS = {"accept", "content-type", "user-agent", "anthropic-version"}
_CONNECT_SECONDS = 15  # Longer delays the retry when a host is down.
_KEEP_ALIVE_SECONDS = 4  # Longer reuses connections that a server, at 5 s, is closing.
_LINGER_SECONDS = 0.5  # For a body's end after the reply's. Shorter loses reusable connections.


class Reader(Protocol):
    """Turns one wire format's events into a reply."""

    reply: ReplyBuilder

    def read(self, event: dict[str, Any]) -> bool:
        """Returns whether this event is the last."""


@dataclass(frozen=True, slots=True)
class _Client:
    sdk: Any
    headers: dict[str, Any]


class Transport:
    """One SDK's clients, for each address and key, over one pool of connections."""

    def __init__(self, name: Sdk) -> None:
        try:
            self.sdk: Any = importlib.import_module(name)
        except ImportError:
            raise ModelError(f"Install the {name} SDK: pip install 'stepwell[{name}]'.") from None
        import aiohttp
        import httpx2

        self._name = name
        self._response_type = httpx2.Response
        self._broken = (httpx2.RequestError, aiohttp.ClientError, OSError)
        self._timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
        self._http = self.sdk.DefaultAioHttpClient(
            # 0 is no cap: a worker's concurrency is the limit.
            limits=httpx2.Limits(max_connections=0, keepalive_expiry=_KEEP_ALIVE_SECONDS)
        )
        self._client = functools.lru_cache(maxsize=256)(self._new_client)

    async def close(self) -> None:
        await self._http.aclose()

    async def post(
        self, model: Model, api_key: str | None, path: str, body: dict[str, Any], reader: Reader
    ) -> None:
        if not is_http_address(address := model.address):
            raise ModelError(f"Set {model.preset.url_variable} to an http(s) address, or base_url.")
        client = self._client(address, api_key, is_vendor=model.preset.prices == self._name)
        try:
            response = await client.sdk.post(
                path,
                cast_to=self._response_type,
                content=jsontext.dumps(body).encode(),
                options={"headers": {**client.headers, **model.headers}},
                stream=True,
            )
        except self.sdk.APIStatusError as error:
            failed = error.response
            raise ModelError.from_response(
                failed.status_code, failed.text, failed.headers
            ) from None
        except (self.sdk.APIConnectionError, *self._broken) as error:
            raise _unreachable(model, error.__cause__ or error) from None
        try:
            await _read_body(response.aiter_bytes(), reader)
        except self._broken as error:
            if reader.reply.finish_reason is None:
                raise _unreachable(model, error) from None
        finally:
            await response.aclose()

    def _new_client(self, address: str, api_key: str | None, is_vendor: bool) -> _Client:
        base_url, _, query = address.partition("?")
        client = getattr(self.sdk, _CLIENTS[self._name])(
            base_url=base_url.removesuffix("/v1") if self._name == "anthropic" else base_url,
            default_query=dict(parse_qsl(query)),
            api_key=api_key or "none",  # Given one, the SDK looks for no other.
            http_client=self._http,
            timeout=self._timeout,
            max_retries=0,
        )
        # An SDK adds headers from its own variables, which are for its vendor's eyes only.
        private = [] if is_vendor else client.default_headers
        omitted = [name for name in private if name.lower() not in _SHARED_HEADERS]
        if not api_key:
            omitted += ["Authorization", "X-Api-Key"]
        headers = dict.fromkeys(omitted, self.sdk.Omit())
        return _Client(client, headers | (client.auth_headers if api_key else {}))


async def _read_body(chunks: AsyncIterator[bytes], reader: Reader) -> None:
    events = EventReader()
    async for chunk in chunks:
        if _pass_on(events.feed(chunk), reader):
            # Only a connection that was read to its end can be used again.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LINGER_SECONDS):
                    async for _ in chunks:
                        pass
            return
    _pass_on(events.end(), reader)


def _pass_on(events: Iterable[Any], reader: Reader) -> bool:
    """Returns whether the reply has ended."""
    for event in events:
        if event is DONE:
            reader.reply.finish()
            return True
        if _is_error(event):
            raise ModelError.from_response(None, event)
        try:
            if reader.read(event):
                return True
        except (AttributeError, LookupError, TypeError) as error:
            message = f"The reply held an event of an unknown shape ({error!r})."
            raise ModelError(message, code="invalid_reply") from None
    return False


def _is_error(event: Any) -> bool:
    if not isinstance(event, dict) or event.get("error"):
        return True
    if event.get("choices"):
        return False
    is_labelled = "error" in (event.get("type"), event.get("object"))
    has_words = isinstance(event.get("message"), str) or event.get("detail") or event.get("errors")
    return bool(is_labelled or has_words)


def _unreachable(model: Model, error: BaseException) -> ModelError:
    address = model.endpoint.partition("#")[0]
    message = f"The connection to {address} failed: {str(error) or type(error).__name__}"
    return ModelError(message, code="model_unreachable")
