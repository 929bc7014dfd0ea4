import re

from fastapi import Request, Response

from app.api.parameters import TheService
from app.dashboard.access import cookie_name, is_secure
from app.dashboard.rendering import HOME, link, render
from app.dashboard.routing import Form, go_to, guarded, open_to_all
from app.store import sessions
from app.store.keys import Keys

router, leaving = open_to_all(), guarded()

_OWN_PAGE = re.compile(rf"{HOME}(/[\w-]*)*(\?[!-~]*)?", re.ASCII)


@router.get("/sign-in")
def ask_for_key(request: Request, service: TheService, then: str = "", token: str = "") -> Response:
    """The demo's link carries the `token` of a session that it has started."""
    if token:
        with service.database.read() as connection:
            if sessions.is_open(connection, service.keys, token):
                return _enter(request, service.keys, token, then)
    return render(request, "sign_in", then=then, error="That link has expired." if token else None)


@router.post("/sign-in")
def sign_in(request: Request, service: TheService, form: Form) -> Response:
    role, then = service.keys.role_of(form.get("key", "").strip().encode()), form.get("then", "")
    if role != "admin":
        error = "That is the API key. The dashboard needs the admin key." if role else "That key is wrong."
        return render(request, "sign_in", 403, then=then, error=error)
    with service.database.write() as connection:
        return _enter(request, service.keys, sessions.start(connection, service.keys), then)


def _enter(request: Request, keys: Keys, token: str, then: str) -> Response:
    response = go_to(then if _OWN_PAGE.fullmatch(then) else HOME)
    seconds = sessions.LIFETIME // 10**6
    response.set_cookie(
        cookie_name(keys), token, seconds, path=HOME, secure=is_secure(request), httponly=True
    )
    return response


@leaving.post("/sign-out")
def sign_out(request: Request, service: TheService) -> Response:
    with service.database.write() as connection:
        sessions.end(connection, service.keys, request.cookies.get(cookie_name(service.keys), ""))
    response = go_to(link("/sign-in"))
    response.delete_cookie(cookie_name(service.keys), HOME)
    return response
