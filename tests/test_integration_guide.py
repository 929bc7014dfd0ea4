"""The code in docs/integration.md, run as it stands."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import program
from tests.support.server import API_KEY

GUIDE = Path(__file__).parents[1] / "docs" / "integration.md"


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_examples_work(server):
    program("curl")
    runners = {
        "bash": ["bash", "-ec"],
        "python": [sys.executable, "-c"],
        "js": [program("node"), "--input-type=module", "-e"],
    }
    environment = os.environ | {
        "NEXTPICK_URL": server.url,
        "NEXTPICK_API_KEY": API_KEY,
        "no_proxy": "127.0.0.1",
    }
    _, *examples = re.findall(r"```(\w+)\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    assert [language for language, _ in examples] == list(runners)

    for language, code in examples:
        result = subprocess.run([*runners[language], code], env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        assert "teapot" in result.stdout

    total = server.get("/v1/admin/results")["total"]
    assert (total["lists"], total["clicks"], total["purchases"]) == (3, 1, 1)
