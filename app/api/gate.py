"""What every request passes: its key, the limits on its size, and the count and log of its answer."""

import logging
import random
import re
import time
from collections.abc import Mapping, Sequence
from http import HTTPMethod

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.direct import DirectRoute
from app.api.problems import FORESEEN, problem, problem_for
from app.domain.errors import UnavailableError
from app.serving import metrics
from app.serving.service import MAX_WAITING, TOO_MANY_WAITING, Service

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 16 * 2**20
#: Beyond this many bytes of bodies at once, a request is told to retry.
MAX_HELD_BYTES = 4 * MAX_BODY_BYTES

#: The dashboard checks its own sign-in.
_OPEN = re.compile(r"/(health/|(docs|openapi\.json|dashboard)(/|$)|$)")
_ADMIN = "/v1/admin"
#: These stream their bodies, under a limit of their own.
_UPLOADS = "/v1/admin/import/"
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = frozenset(HTTPMethod)


class Gate:
    """Wraps the FastAPI application from outside, so the direct routes pay for none of its layers."""

    def __init__(self, app: ASGIApp, service: Service, routes: Mapping[str, Sequence[DirectRoute]]) -> None:
        self._app, self._service, self._routes = app, service, routes
        self._held = self._waiting = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status, headers = time.perf_counter(), 0, dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if not (request_id and _REQUEST_ID.fullmatch(request_id)):
            request_id = b"%016x" % random.getrandbits(64)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        fault = None
        try:
            await self._answer(scope, headers, receive, send_marked)
        except ClientDisconnect:
            return
        except FORESEEN as error:
            await problem_for(error)(scope, receive, send_marked)
        except Exception as error:
            fault = error
            if not status:
                await internal_error()(scope, receive, send_marked)
        self._record(scope, status, time.perf_counter() - started, request_id, fault)

    async def _answer(self, scope: Scope, headers: dict[bytes, bytes], receive: Receive, send: Send) -> None:
        path = scope["path"] = scope["raw_path"].decode("latin-1")  # Undecoded: an id may hold `%2F`.
        self._check_key(path, headers.get(b"authorization", b""))
        if path.startswith(_UPLOADS):
            await self._app(scope, receive, send)
            return
        body = bytearray()
        try:
            if b"content-length" in headers or b"transfer-encoding" in headers:
                await self._read_body(body, int(headers.get(b"content-length", 0)), receive)
            for route in self._routes.get(scope["method"], ()):
                if match := route.match(path):
                    scope["template"] = route.template
                    response = await route(
                        self._service, match.groupdict(), scope["query_string"], bytes(body)
                    )
                    await response(scope, receive, send)
                    return
            await self._hand_over(scope, bytes(body), receive, send)
        finally:
            self._held -= len(body)

    def _check_key(self, path: str, authorization: bytes) -> None:
        scheme, _, key = authorization.partition(b" ")
        role = self._service.keys.role_of(key.strip()) if scheme.lower() == b"bearer" else None
        if role is None and not _OPEN.match(path):
            cause = "the key is wrong" if key else "the header is missing"
            raise HTTPException(401, f"Authorization: {cause}. Send `Authorization: Bearer KEY`.")
        if role == "api" and path.startswith(_ADMIN):
            raise HTTPException(403, "Authorization: this route needs the admin key, not the API key.")

    async def _read_body(self, body: bytearray, declared: int, receive: Receive) -> None:
        while max(declared, len(body)) <= MAX_BODY_BYTES:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            body += (part := message.get("body", b""))
            self._held += len(part)
            if self._held > MAX_HELD_BYTES and len(body) > MAX_BODY_BYTES // 1000:
                raise UnavailableError("Too many large requests are under way.")
            if not message.get("more_body") and len(body) <= MAX_BODY_BYTES:
                return
        raise HTTPException(413, f"body: must be at most {MAX_BODY_BYTES // 2**20} MiB; send smaller batches")

    async def _hand_over(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        if self._waiting >= MAX_WAITING and not scope["path"].startswith("/health/"):
            raise UnavailableError(TOO_MANY_WAITING)
        if scope["path"].startswith("/v1/"):  # A body is JSON, whatever `curl -d` calls it.
            others = [header for header in scope["headers"] if header[0] != b"content-type"]
            scope["headers"] = [*others, (b"content-type", b"application/json")]
        unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        self._waiting += 1
        try:
            await self._app(scope, receive_again, send)
        finally:
            self._waiting -= 1

    def _record(
        self, scope: Scope, status: int, seconds: float, request_id: bytes, fault: Exception | None
    ) -> None:
        """By the route's template: the path itself holds ids."""
        route = scope.get("template") or getattr(scope.get("route"), "path", "unmatched")
        method = scope["method"] if scope["method"] in _METHODS else "OTHER"
        metrics.request_seconds(method, route, status).observe(seconds)
        if fault or self._service.settings.access_log:
            facts = {"method": method, "route": route, "status": status, "seconds": round(seconds, 6)}
            level, extra = (
                logging.ERROR if fault else logging.INFO,
                facts | {"request_id": request_id.decode()},
            )
            log.log(level, "%s %s %s", method, route, status, exc_info=fault, extra=extra)


def internal_error() -> ASGIApp:
    return problem(500, "A fault in Nextpick. Its log has the cause, under this answer's X-Request-ID.")
