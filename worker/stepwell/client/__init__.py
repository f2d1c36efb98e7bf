"""Clients of the REST API. Importing them loads neither Celery nor an HTTP library."""

from stepwell.client.asynchronous import AsyncClient
from stepwell.client.blocking import Client
from stepwell.client.errors import ApiError

__all__ = ["ApiError", "AsyncClient", "Client"]
