import gzip
import tempfile

import pytest

from app.api import uploads
from tests.support.server import API_KEY, bearer

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
EVENTS = "/v1/admin/import/events"


def test_an_upload_is_stored_served_and_leaves_no_file(api, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    content = gzip.compress(b"who,sku\nann,mug\nbob,mug\nbob,cup\n" + b",pot\n" * 150)
    report = api.post(EVENTS, content=content, params={"user_column": "who", "type": "buy"}).json()
    assert (report["rows"], report["stored"], report["rejected"], len(report["rejects"])) == (
        153,
        3,
        150,
        100,
    )
    assert report["rejects"][0] == {"line": 5, "cause": "user_id: is empty", "cells": ["", "pot"]}
    assert api.top("ann") == ["cup"]
    assert api.post("/v1/admin/import/items", content="sku,available\ncup,no\n").json()["stored"] == 1
    assert api.top("ann") == []
    assert not list(scratch.iterdir())


def test_refusals(api, monkeypatch):
    assert "date_order dmy" in api.refusal(422, "POST", EVENTS, content="user,item,date\na,b,05-10-2020\n")
    assert "timezone" in api.refusal(422, "POST", EVENTS, content="x", params={"timezone": "../etc"})
    assert "user_colum" in api.refusal(422, "POST", EVENTS, content="x", params={"user_colum": "a"})
    assert "--data-binary" in api.refusal(422, "POST", EVENTS, files={"file": b"user,item\n"})
    api.refusal(403, "POST", EVENTS, content="x", headers=bearer(API_KEY))
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", 10)
    for content in (b"user,item\na,b\n", iter([b"user,item\n", b"a,b\n"])):
        assert "at most" in api.refusal(413, "POST", EVENTS, content=content)
    assert api.ok("GET", "/v1/admin/stats")["events"] == 0
