"""Reading the dashboard's pages without a browser."""

import html
import re

import pytest

on_both_databases = pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)

MARKUP = "<img src=x onerror=\"document.title='owned'\"></a><script>alert(1)</script> & {{ 7*7 }}"
ODD_ID = 'a/b?c=d&e #50% <b>é"'


def words(response):
    """What a page says, without its markup."""
    main = response.text.partition("<main")[2].partition(">")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", main)).split())


def page(api, path="", status=200, **params):
    response = api.get(f"/dashboard{path}", params=params)
    assert response.status_code == status, response.text
    return words(response)
