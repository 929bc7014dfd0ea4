import re
import stat

from dotenv import dotenv_values

from tests.support import sqlite_only
from tests.support.server import API_KEY, bearer


def operations(api):
    paths = api.get("/openapi.json").json()["paths"]
    return [(method, path, paths[path][method]) for path in paths for method in paths[path]]


@sqlite_only
def test_every_route_but_health_needs_its_key(api):
    api.headers.pop("authorization")
    for method, template, operation in operations(api):
        path = re.sub(r"{\w+}", "1", template)
        is_open = path.startswith("/health/")
        assert ("security" in operation) != is_open
        for headers in ({}, bearer("wrong"), {"Authorization": f"Basic {API_KEY}"}):
            response = api.request(method, path, headers=headers | {"Origin": "https://shop.example"})
            assert response.status_code == (200 if is_open else 401), path
            assert "access-control-allow-origin" not in response.headers
        refused = api.request(method, path, headers=bearer(API_KEY)).status_code == 403
        assert refused == path.startswith("/v1/admin/")
    assert api.get("/v1/%61dmin/stats", headers=bearer(API_KEY)).status_code == 404
    assert api.get("/docs").status_code == 200


def test_keys_are_generated_once_for_the_database(start_api, site):
    first, replica = (start_api(admin_key=None, api_key=None) for _ in range(2))
    keys = dotenv_values(file := site.data_dir / "keys.env")
    assert (stat.S_IMODE(file.stat().st_mode), len(file.read_text().splitlines())) == (0o600, 2)
    for api in (first, replica):
        assert api.get("/v1/admin/stats", headers=bearer(keys["NEXTPICK_ADMIN_KEY"])).status_code == 200
        assert api.get("/v1/trending", headers=bearer(keys["NEXTPICK_API_KEY"])).status_code == 200
    assert start_api().get("/v1/trending", headers=bearer(keys["NEXTPICK_ADMIN_KEY"])).status_code == 401


@sqlite_only
def test_every_route_refuses_a_query_parameter_that_it_does_not_know(api):
    for method, template, operation in operations(api):
        if "security" in operation:
            api.refusal(422, method, re.sub(r"{\w+}", "1", template) + "?stray=1")


@sqlite_only
def test_the_description_is_complete(api):
    for _, path, operation in operations(api):
        assert operation["description"], path
        for status, response in operation["responses"].items():
            if status >= "400":
                assert set(response["content"]) - {"text/plain"} == {"application/problem+json"}, (
                    path,
                    status,
                )
            elif status != "204":
                assert all(media["schema"] for media in response["content"].values()), path


@sqlite_only
def test_unknown_routes_and_our_own_faults_are_problems(api, monkeypatch, caplog):
    api.refusal(404, "GET", "/v1/nothing")
    api.refusal(405, "PUT", "/v1/events")
    monkeypatch.setattr(api.service, "mirror", None)
    for path in ("/v1/trending", "/v1/admin/stats"):
        assert "X-Request-ID" in api.refusal(500, "GET", path, headers={"X-Request-ID": "trace-1"})
        assert (caplog.records[-1].request_id, caplog.records[-1].route) == ("trace-1", path)
    monkeypatch.undo()


@sqlite_only
def test_a_body_needs_no_content_type(api):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert api.put("/v1/items/a", content=b'{"title": "A"}', headers=form).json()["title"] == "A"
