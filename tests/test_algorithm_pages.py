"""Each algorithm's page names its parameters, with their defaults."""

import json
import re
from pathlib import Path

import pytest

from app.engine.algorithms import ALGORITHMS

PAGES = Path(__file__).parents[1] / "docs" / "algorithms"


def tables(name):
    """For each table of parameters, the text of each one's default."""
    for table in re.findall(r"^\| Parameter .*?\n\n", (PAGES / f"{name}.md").read_text(), re.M | re.S):
        defaults = {}
        for names, cell in re.findall(r"^\| (`.*?) \| (.*?) \|", table, re.M):
            parts = cell.replace("`", "").split(", ")
            defaults |= dict(zip(re.findall("`(.*?)`", names), parts * 2, strict=False))
        yield defaults


@pytest.mark.parametrize("name", ALGORITHMS)
def test_the_page_agrees_with_the_code(name):
    ranking, *rating = tables(name)
    forms = [(ranking, ALGORITHMS[name].ranking), *((table, ALGORITHMS[name].rating) for table in rating)]
    assert ranking.keys() == ALGORITHMS[name].ranking.params.model_fields.keys()
    for table, form in forms:
        for parameter, field in form.params.model_fields.items():
            if field.default is not None and (shown := table.get(parameter, ranking.get(parameter))):
                value = shown.replace(",", "").replace(" million", "e6")
                assert field.default == (value if isinstance(field.default, str) else json.loads(value)), (
                    parameter
                )
