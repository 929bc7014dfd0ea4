import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.domain.errors import InvalidError

SALES = "CustomerID,StockCode,Quantity,Note\n17850.0,mug,6,\x1b[31m\n,cup,1,x\n17851.0,cup,2,x\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sales.csv").write_text(SALES)
    return lambda line, stdin=None: CliRunner().invoke(cli, line, input=stdin, catch_exceptions=False).stdout


def test_an_import_tells_how_it_read_the_file_and_sets_rows_aside(run):
    shown = run("import events sales.csv --dry-run --type purchase")
    assert all(part in shown for part in ("17850.0 is read as 17850", "not used", "purchase", "2 of 3 rows"))
    assert not Path("sales.rejects.csv").exists()
    assert "Stored 2 of 3 rows; 1 are unusable, and listed in sales.rejects.csv" in run(
        "import events sales.csv"
    )
    assert Path("sales.rejects.csv").read_text().splitlines()[1] == "3,user_id: is empty,,cup,1,x"
    report = json.loads(run("import events - --json", SALES))
    assert (report["duplicates"], report["rejects_file"]) == (2, "stdin.rejects.csv")
    assert f"listed in {os.devnull}." in run(f"import events sales.csv --rejects {os.devnull}")


def test_each_export_writes_its_rows(run):
    run("import events sales.csv")
    run("import items -", "sku,title\nmug,Mug\n")
    assert run("export items -").splitlines()[1] == "mug,Mug,[],{},true,"
    assert json.loads(run("export events events.parquet --json"))["rows"] == 2
    first = json.loads(run("export recommendations - --format jsonl -n 1").splitlines()[0])
    assert (first["user_id"], first["item_id"], first["rank"]) == ("17850", "cup", 1)
    assert "Wrote 2 rows" in run("export similar similar.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("import events missing.csv", "missing.csv: No such file"),
        ("import items .", "Is a directory"),
        ("import events sales.csv --encoding klingon", "--encoding: must name"),
        ("import events sales.csv --strict", r"(?s)Nothing was stored.*sales\.rejects\.csv"),
    ],
)
def test_errors_name_their_cause(run, line, message):
    with pytest.raises(InvalidError, match=message):
        run(line)
