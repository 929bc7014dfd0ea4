"""Who may see a page or send a form."""

import hashlib
import hmac
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request

from app.serving.service import Service
from app.store import sessions
from app.store.keys import Keys

_MAX_FORM_BYTES = 65_536


def cookie_name(keys: Keys) -> str:
    """A site's own: cookies know no ports, so the demo would otherwise sign you out of the site beside it."""
    admin = next(digest for digest, role in keys.roles.items() if role == "admin")
    return f"nextpick_{hashlib.sha256(admin.encode()).hexdigest()[:6]}"


def is_secure(request: Request) -> bool:
    """Whether the browser speaks HTTPS. A proxy that ends TLS may not say so, but the browser does."""
    hints = (request.scope["scheme"], *map(request.headers.get, ("x-forwarded-proto", "origin")))
    return any(hint and hint.startswith("https") for hint in hints)


def credential(request: Request) -> str | None:
    """The admin key or the token of an open session. None for a visitor who has yet to sign in."""
    service: Service = request.app.state.service
    if key := _bearer(request):
        role = service.keys.role_of(key.encode("latin-1"))
        if role != "admin":
            raise HTTPException(403 if role else 401, "The dashboard needs the admin key.")
        return key
    if token := request.cookies.get(cookie_name(service.keys)):
        with service.database.read() as connection:
            return token if sessions.is_open(connection, service.keys, token) else None
    return None


def _bearer(request: Request) -> str:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def form_token(credential: str) -> str:
    return hmac.new(credential.encode(), b"form", hashlib.sha256).hexdigest()


async def check_form(request: Request) -> None:
    """SameSite is not enough: another port of this host, or a sibling domain, is the same site.

    A script that sends the key needs no token. A browser does, even where a proxy adds the key for it.
    """
    if _bearer(request) and "origin" not in request.headers:
        return
    sent = (await read_form(request)).get("form_token", "")
    if not hmac.compare_digest(sent.encode(), request.state.form_token.encode()):
        raise HTTPException(403, "This form is out of date or came from another site. Reload its page.")


async def read_form(request: Request) -> dict[str, str]:
    body = await request.body()
    if len(body) > _MAX_FORM_BYTES:
        raise HTTPException(413, f"A form may hold at most {_MAX_FORM_BYTES:,} bytes.")
    return dict(parse_qsl(body.decode(errors="replace")))
