"""Schemathesis makes up requests, right and wrong, from the OpenAPI description."""

import subprocess
import sys

from tests.support import postgresql_only
from tests.support.server import ADMIN_KEY
from tests.support.shop import two_groups


@postgresql_only  # It refuses more than SQLite does.
def test_no_request_gives_a_500_or_an_answer_that_is_not_described(site):
    server = site.serve("--no-worker")
    server.post("/v1/events", two_groups(rated=True))
    assert site.run("train").returncode == 0
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    result = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {ADMIN_KEY}", "--checks", checks),
            *("--phases", "examples,fuzzing", "--max-examples", "20", "--seed", "1", "--no-color"),
        ],
        cwd=site.folder,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, "\n".join(
        line[:300] for line in (result.stdout + result.stderr).splitlines()
    )
    assert "generated" in result.stdout
