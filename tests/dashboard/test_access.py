import re

import pytest
from starlette.testclient import TestClient

from app.dashboard import PAGES
from app.dashboard.access import cookie_name
from app.store import sessions
from app.store.head import get_state
from tests.support.pages import on_both_databases, words
from tests.support.server import ADMIN_KEY, API_KEY, bearer

OPEN = ("/dashboard/sign-in", "/dashboard/static/{name}")
GUARDED = [
    (method, re.sub("{.*?}", "1", route.path))
    for router in PAGES
    for route in router.routes
    for method in route.methods
    if route.path not in OPEN
]
ACTIONS = [path for method, path in GUARDED if method == "POST"]


def visitor(api, token=None, origin="http://testserver"):
    cookies = {cookie_name(api.service.keys): token} if token else None
    return TestClient(api.app, origin, follow_redirects=False, cookies=cookies)


def sign_in(api, **form):
    return visitor(api).post("/dashboard/sign-in", data={"key": ADMIN_KEY, **form})


def session(api):
    return sign_in(api).cookies[cookie_name(api.service.keys)]


def form_token(client):
    return re.search('name="form_token" value="(.*?)"', client.get("/dashboard").text)[1]


def test_every_page_and_action_needs_the_admin(api):
    assert len(GUARDED) > 10
    for method, path in GUARDED:
        for stranger in (visitor(api), visitor(api, "made-up"), visitor(api, ADMIN_KEY)):
            assert stranger.request(method, path).headers["location"].startswith("/dashboard/sign-in"), path
        assert visitor(api).request(method, path, headers=bearer(API_KEY)).status_code == 403
        assert visitor(api).request(method, path, headers=bearer("wrong")).status_code == 401
    assert api.ok("GET", "/v1/admin/jobs")["jobs"] == []


def test_the_cookie_is_protected_and_is_neither_the_key_nor_stored(api):
    response = sign_in(api)
    cookie, token = response.headers["set-cookie"], response.cookies[cookie_name(api.service.keys)]
    assert all(part in cookie for part in ("HttpOnly", "SameSite=lax", "Path=/dashboard"))
    assert ADMIN_KEY not in cookie
    assert "Secure" not in cookie
    with api.database.read() as connection:
        assert token not in str(get_state(connection, "sessions"))
    assert visitor(api, token).get("/v1/admin/stats").status_code == 401


def test_the_cookie_is_secure_behind_tls(api):
    headers = {"Origin": "https://shop.example"}
    response = visitor(api).post("/dashboard/sign-in", data={"key": ADMIN_KEY}, headers=headers)
    assert "Secure" in response.headers["set-cookie"]


@pytest.mark.parametrize(("key", "said"), [(API_KEY, "That is the API key"), ("é", "wrong"), ("", "wrong")])
def test_no_other_key_signs_in(api, key, said):
    response = sign_in(api, key=key)
    assert (response.status_code, said in words(response)) == (403, True)
    assert "set-cookie" not in response.headers


@on_both_databases
def test_a_session_holds_on_every_replica_until_the_key_changes(api, start_api):
    token = session(api)
    assert visitor(start_api(), token).get("/dashboard").status_code == 200
    assert visitor(start_api(admin_key="another-key"), token).get("/dashboard").status_code == 303


def test_two_sites_on_one_host_keep_their_own_sessions(api, start_api):
    other, jar = start_api(admin_key="another-key"), sign_in(api).cookies
    jar.update(sign_in(other, key="another-key").cookies)
    for site in (api, other):
        assert TestClient(site.app, cookies=jar).get("/dashboard").url.path == "/dashboard"


def test_signing_out_ends_that_session_alone(api):
    token, other = session(api), session(api)
    client = visitor(api, token)
    client.post("/dashboard/sign-out", data={"form_token": form_token(client)})
    assert visitor(api, token).get("/dashboard").status_code == 303
    assert visitor(api, other).get("/dashboard").status_code == 200
    assert "expired" in words(visitor(api).get("/dashboard/sign-in", params={"token": token}))


def test_a_session_expires(api, monkeypatch):
    token, later = session(api), sessions.now() + sessions.LIFETIME + 1
    monkeypatch.setattr(sessions, "now", lambda: later)
    assert visitor(api, token).get("/dashboard").status_code == 303


def test_a_form_needs_the_token_of_its_own_session(api):
    client, foreign = visitor(api, session(api)), form_token(visitor(api, session(api)))
    for path in ACTIONS:
        for form in ({}, {"form_token": foreign}, {"form_token": "é"}):
            assert client.post(path, data={"algorithm": "als", **form}).status_code == 403, path
        assert api.post(path, headers={"Origin": "http://other.example"}).status_code == 403
    assert api.ok("GET", "/v1/admin/jobs")["jobs"] == []
    client.post("/dashboard/retrain", data={"algorithm": "als", "form_token": form_token(client)})
    assert len(api.ok("GET", "/v1/admin/jobs")["jobs"]) == 1


def test_signing_in_leads_back_to_the_page_and_never_elsewhere(api):
    wanted = "/dashboard/user?id=a%2Fb+c"
    form = visitor(api).get(visitor(api).get(wanted).headers["location"])
    assert f'value="{wanted}"' in form.text
    assert sign_in(api, then=wanted).headers["location"] == wanted
    for elsewhere in (
        "//other.example",
        "https://other.example/dashboard",
        "/dashboard/../docs",
        "/dashboard?\n",
    ):
        assert sign_in(api, then=elsewhere).headers["location"] == "/dashboard"


def test_pages_forbid_foreign_content_framing_and_caching(api):
    for response in (api.get("/dashboard"), api.get("/dashboard/models/9"), sign_in(api, key="")):
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert response.headers["cache-control"] == "no-store"


def test_only_the_listed_files_are_static(api):
    assert visitor(api).get("/dashboard/static/frame.css").headers["content-type"].startswith("text/css")
    assert visitor(api).get("/dashboard/static/..%2Faccess.py").status_code == 404


def test_a_huge_form_is_refused(api):
    assert sign_in(api, then="x" * 100_000).status_code == 413
