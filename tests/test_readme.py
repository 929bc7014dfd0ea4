"""The README's commands, run as they stand."""

import json
import re
import subprocess
import sys
from pathlib import Path

from benchmarks import chart
from tests.support import sqlite_only
from tests.support.programs import program
from tests.support.server import eventually
from tests.support.shop import two_groups, write_csv

ROOT = Path(__file__).parents[1]


@sqlite_only
def test_the_quick_start_gives_an_answer_of_the_shape_shown(site):
    program("curl")
    text = (ROOT / "README.md").read_text()
    (load, ask), (shown,) = (re.findall(f"```{kind}\n(.*?)```", text, re.DOTALL) for kind in ("bash", "json"))
    films = [
        event | {"item_id": event["item_id"].replace("tea-1", "260")} for event in two_groups(rated=True)
    ]
    write_csv(site.folder / "ratings.csv", films)
    (site.folder / ".venv").symlink_to(sys.prefix)
    site.settings = {}
    server = site.serve()

    def run(commands):
        script = commands.replace("localhost:8000", server.url)
        environment = site.environment() | {"no_proxy": "127.0.0.1"}
        return subprocess.check_output(["bash", "-ec", script], cwd=site.folder, env=environment, text=True)

    run(load)
    eventually(lambda: "Serving model" in server.log)
    answer, expected = json.loads(run(ask).partition("}")[2]), json.loads(shown)
    assert answer.keys() == expected.keys()
    assert [(*row, row["source"]) for row in answer["items"]] == [
        (*row, row["source"]) for row in expected["items"]
    ]


def test_the_chart_shows_the_ratios_of_its_table():
    ratios, texts = chart.ratios(), re.findall(r">([^<]+)</text>", chart.CHART.read_text())
    assert [text for text in texts if text in ratios] == [*reversed(ratios)]
    assert [float(text[:-1]) for text in texts if text.endswith("×")] == [*reversed(ratios.values())]


def test_every_link_in_the_manual_leads_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md")):
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if heading:
                titles = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
                assert heading in [title.lower().replace(" ", "-") for title in titles], (page.name, heading)
