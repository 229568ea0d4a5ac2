"""Signing, sending and recording deliveries."""

import asyncio
import dataclasses
import hmac
import json
import uuid
from dataclasses import dataclass

import aiohttp
from yarl import URL

from .api import timestamp

ALWAYS_SENT = {"installation", "installation_repositories"}
LOOPBACK = {"127.0.0.1", "localhost", "::1"}
DEADLINE = 10


@dataclass
class Delivery:
    event: str
    body: bytes
    guid: str
    id: int = 0
    redelivery: bool = False
    delivered_at: str = ""
    status: str = "not sent"
    status_code: int = 0

    @property
    def payload(self):
        return json.loads(self.body)

    @property
    def action(self):
        return self.payload.get("action")

    @property
    def ok(self):
        return self.status == "OK"

    def json(self):
        payload = self.payload
        names = ("id", "guid", "delivered_at", "redelivery", "status", "status_code", "event")
        ids = {f"{name}_id": payload.get(name, {}).get("id") for name in ("installation", "repository")}
        rest = {"action": payload.get("action"), "duration": 0.0, "throttled_at": None}
        return {name: getattr(self, name) for name in names} | ids | rest


def new_delivery(event, payload, guid=None):
    return Delivery(event, json.dumps(payload, ensure_ascii=False).encode(), guid or str(uuid.uuid4()))


class Webhooks:
    def __init__(self):
        self.webhook_url = None
        self.deliveries = []  # each finished attempt, oldest first
        self._sent = set()
        self._in_flight = set()

    def headers(self, delivery):
        def signature(digest):
            return f"{digest}={hmac.new(self.webhook_secret.encode(), delivery.body, digest).hexdigest()}"

        return {
            "Content-Type": "application/json",
            "User-Agent": "GitHub-Hookshot/fake",
            "X-GitHub-Event": delivery.event,
            "X-GitHub-Delivery": delivery.guid,
            "X-GitHub-Enterprise-Host": "127.0.0.1",
            "X-GitHub-Enterprise-Version": "3.19.0",
            "X-Hub-Signature": signature("sha1"),
            "X-Hub-Signature-256": signature("sha256"),
        }

    async def deliver(self, event, payload, guid=None, headers=None):
        """Sends any payload, signed. `headers` replace the usual ones, and None removes one."""
        return await self.redeliver(new_delivery(event, payload, guid), headers)

    async def redeliver(self, delivery, headers=None):
        """Sends a delivery under its GUID, again or for the first time. Returns the new attempt."""
        repeated = delivery.guid in self._sent
        self._sent.add(delivery.guid)
        status, code = await self._post(delivery.body, self.headers(delivery) | (headers or {}))
        attempt = dataclasses.replace(
            delivery, id=self.next_id(), redelivery=repeated, delivered_at=timestamp(), status=status, status_code=code
        )
        self.deliveries.append(attempt)
        return attempt

    async def _post(self, body, headers):
        # Nothing leaves this machine, whatever address a manifest gave.
        if not self.webhook_url or URL(str(self.webhook_url)).host not in LOOPBACK:
            return "failed to connect to host", 0
        headers = {name: value for name, value in headers.items() if value is not None}
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=DEADLINE)) as session,
                session.post(self.webhook_url, data=body, headers=headers, allow_redirects=False) as response,
            ):
                code = response.status
        except TimeoutError:
            return "timed out", 0
        except aiohttp.ClientError:
            return "failed to connect to host", 0
        return ("OK" if 200 <= code < 300 else f"Invalid HTTP Response: {code}"), code

    def subscribed(self, event):
        return event in ALWAYS_SENT or event in self.events

    def send_later(self, delivery):
        task = asyncio.create_task(self.redeliver(delivery))
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)

    async def wait_for_deliveries(self):
        """Waits for the deliveries that the App's own requests caused."""
        while self._in_flight:
            await asyncio.wait(self._in_flight)

    async def _cancel_deliveries(self):
        for task in self._in_flight:
            task.cancel()
        await self.wait_for_deliveries()
