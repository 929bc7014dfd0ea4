"""The same events come out, however the file was saved."""

import csv
import gzip
import io
import json
import random
import zipfile
from datetime import date, datetime, time

import duckdb
import pytest
import xlsxwriter

from app.domain.errors import InvalidError
from app.transfer.columns import EVENTS
from app.transfer.options import EventOptions
from app.transfer.reading import source, workbook
from app.transfer.reading.formats import open_table
from app.transfer.scratch import connect

CLEAN = "userId,movieId,rating,timestamp\n007,é,4.5,1700000000\n7,1e3,2,1700000060\nNA,x y,3,1700000120\n"
ALL = "user_id, item_id, type, rating, timestamp // 1000000"
EXPECTED = [
    ("007", "é", "rating", 4.5, 1700000000),
    ("7", "1e3", "rating", 2, 1700000060),
    ("NA", "x y", "rating", 3, 1700000120),
]
NAMES = ["userId", "movieId", "rating", "timestamp"]
ROWS = [(user, item, rating, moment) for user, item, _, rating, moment in EXPECTED]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
HEADER, BODY = CLEAN.split("\n", 1)


def xlsx(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for line, row in enumerate(rows):
                sheet.write_row(line, 0, row)
    return content.getvalue()


def parquet(files, query):
    duckdb.connect().sql(query).write_parquet(str(files.folder / "made.parquet"))
    return (files.folder / "made.parquet").read_bytes()


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "quoted decimal commas": CLEAN.replace("4.5", '"4,5"'),
    "spaces after commas": CLEAN.replace(",", ", "),
    "header as words": " User ID ,MOVIE_ID,Rating, Time-Stamp\n" + BODY,
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n7", "\n\n  \n,,,\n7") + "\n\n",
    "rows of separators": CLEAN + ",,,\n",
    "title": 'Ratings, "all"\n\nUser,all\n' + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "row numbers": ",userId,movieId,rating,timestamp\n"
    + "".join(f"0,{line}\n" for line in BODY.splitlines()),
    "gzip": gzip.compress(CLEAN.encode()),
    "json": json.dumps(RECORDS),
    "indented json": "\ufeff" + json.dumps(RECORDS, indent=2),
    "json under a name": json.dumps({"count": 3, "events": RECORDS}),
    "indented json under a name": json.dumps({"data": {"events": RECORDS}}, indent=2),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "json lines": "\n\n".join(map(json.dumps, RECORDS)),
    "gzipped json lines": gzip.compress("\n".join(map(json.dumps, RECORDS)).encode()),
    "workbook": xlsx(notes=[["About"]], data=[["Ratings"], [], NAMES, *ROWS]),
    "gzipped workbook": gzip.compress(xlsx(data=[NAMES, *ROWS])),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_events(files, name):
    assert files.events(SAVED[name], ALL) == EXPECTED
    assert not files.rejects


@pytest.mark.parametrize("separator", [",", "\t", ";", "::"])
def test_columns_by_position_need_no_header(files, separator):
    positions = {"user_column": "1", "item_column": "2", "rating_column": "3", "timestamp_column": "4"}
    body = BODY.replace(",", separator).replace("4.5", "4,5" if separator == ";" else "4.5")
    assert files.events(body, ALL, **positions) == EXPECTED
    assert files.events(CLEAN.replace(",", separator), ALL, **positions) == EXPECTED
    with pytest.raises(InvalidError, match="--user-column and --item-column"):
        files.events(body)


def test_an_unusual_header_above_positions(files):
    positions = {"user_column": "1", "item_column": "2"}
    assert files.events("who,what\n1,2\n", **positions) == [("1", "2")]
    assert files.events("ann,mug\nbob,cup\n", **positions) == [("ann", "mug"), ("bob", "cup")]
    assert files.events("who,what\nbob,cup\n", **positions, header_line=1) == [("bob", "cup")]
    assert files.events("Title\nwho;what\nbob;cup\n", user_column="Who", item_column="what") == [
        ("bob", "cup")
    ]


def test_typed_formats_keep_ids_exact(files):
    long = "123456789012345678901234567890"
    for shape in ("%s", "[%s]"):
        assert files.events(shape % f'{{"user": {long}, "item": 1.10}}') == [(long, "1.10")]
    query = "SELECT 9007199254740993 AS user, 17850::DOUBLE AS item, 4.7::FLOAT AS rating, to_timestamp(1e9) AS ts"
    assert files.events(parquet(files, query), ALL) == [("9007199254740993", "17850", "rating", 4.7, 10**9)]
    assert "17850.0 is read as 17850" in files.report.columns[1].reading


def test_a_workbook_has_numbers_and_dates_of_its_own(files):
    moment = datetime.fromisoformat("2023-11-14 22:13:20")
    rows = [
        [],
        NAMES,
        [17850, 71053, 1.234, moment],
        [17850, "85123A", 2, date(1970, 1, 2)],
        [1.2e18, "a", 1, 5],
    ]
    assert files.events(xlsx(data=rows), ALL) == [
        ("17850", "71053", "rating", 1.234, 1700000000),
        ("17850", "85123A", "rating", 2, 86400),
    ]
    assert "format the column as text" in files.faults[5]


def test_a_workbooks_positions_count_from_column_a(files):
    book = xlsx(data=[[None, "user", "thing", "note"], [None, "ann", "mug", "x"]])
    assert files.events(book, user_column="2", item_column="3") == [("ann", "mug")]


def test_an_error_in_a_workbook_is_not_an_empty_cell(files):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        for line, row in enumerate([["user", "item", "quantity"], ["a", "b"], ["c", "d"]]):
            sheet.write_row(line, 0, row)
        sheet.write_formula("C2", "=1/0", None, "#DIV/0!")
    assert files.events(content.getvalue()) == [("c", "d")]
    assert files.faults == {2: "quantity: is not a number"}


def test_a_date_and_a_time_of_day_are_joined(files):
    text = "user,item,Date,Time\na,b,14/11/2023,22:13:20\n"
    book = xlsx(data=[["user", "item", "Date", "Time"], ["a", "b", date(2023, 11, 14), time(22, 13, 20)]])
    assert files.events(text, "timestamp") == files.events(book, "timestamp") == [(1700000000 * 10**6,)]


def test_a_field_may_first_appear_late_in_json(files):
    lines = ['{"user": "a", "item": "b"}'] * 3000 + ['{"user": "a", "item": "b", "rating": 2}']
    assert files.events("\n".join(lines), "rating")[-2:] == [(None,), (2,)]


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("ratings.csv", content)
    return archive.getvalue()


REFUSED = {
    "--encoding": CLEAN.encode("cp1252"),
    "utf-16-le": CLEAN.replace("é", "e").encode("utf-16-le"),
    "'user_id', 'customer_id' could be the user_id. Choose with --user-column": "user_id,customer_id,sku\n1,2,3\n",
    "--timestamp-column": "user,item,created_at,order_date\n1,2,3,4\n",
    "Found no column of item_id among 'user', 'thing'": "user,thing\n1,2\n",
    "--date-order dmy or --date-order mdy": "user,item,date\n1,2,05-10-2020\n",
    "--decimal point or --decimal comma": 'user,item,plays\n1,2,"1,234"\n',
    "'1.200' can be read in several ways": xlsx(
        data=[["user", "item", "plays"], [1, 2, 1.5], [1, 2, "1.200"]]
    ),
    "not valid JSON.*```": "```json\n" + json.dumps(RECORDS, indent=1),
    "sheets.*--sheet": xlsx(one=[NAMES, *ROWS], two=[NAMES, *ROWS]),
    "lists.*--sheet": json.dumps({"one": RECORDS, "two": RECORDS}),
    "is empty": " \n",
    "cut short": gzip.compress(CLEAN.encode() * 99)[:-20],
    "not valid JSON": json.dumps(RECORDS)[:-5],
    "no JSON objects": "[[1, 2]]",
    "Parquet file can't be read": b"PAR1 and no more",
    "unpack it first": zipped(CLEAN),
    "longer than": "user,item\n" + "x" * 2**21,
    "more than 2000 columns": "user,item" + ",x" * 2000,
}


@pytest.mark.parametrize("message", REFUSED)
def test_doubt_or_damage_is_refused_with_the_remedy(files, message):
    with pytest.raises(InvalidError, match=message):
        files.events(REFUSED[message])


def test_the_named_flag_settles_it(files):
    assert files.events(CLEAN.encode("cp1252"), ALL, encoding="windows-1252") == EXPECTED
    assert files.events("user_id,customer_id,sku\n1,2,3\n", user_column="customer id") == [("2", "3")]
    assert files.events(REFUSED["--timestamp-column"], "timestamp", timestamp_column="none") == [(None,)]
    for name in ("sheets.*--sheet", "lists.*--sheet"):
        assert files.events(REFUSED[name], ALL, sheet="two") == EXPECTED
    for column in ("nobody", "0", "9"):
        with pytest.raises(InvalidError, match=r"--user-column .*no such column"):
            files.events(CLEAN, user_column=column)


def test_a_workbook_too_large_for_memory_is_refused(files, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InvalidError, match="as CSV"):
        files.events(SAVED["workbook"])


@pytest.mark.parametrize("block", [1, 17, 10**6])
def test_bad_rows_are_named_by_their_line_and_spoil_no_others(files, monkeypatch, block):
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", block)
    lines = [
        *("user,item,note", 'a,1,"three', "", 'lines"', "", ",2,x", "b,3", "c,4,x,y"),
        *('d,5,"unclosed', "e,6,x", 'f,7,"said" so', "user,item,note", 'g,8,"at the end'),
    ]
    assert files.events("\n".join(lines)) == [("a", "1"), ("e", "6"), ("f", "7")]
    causes = {6: "user_id: is empty", 7: "fewer", 8: "more", 9: "quote", 12: "header", 13: "quote"}
    assert list(files.faults) == list(causes)
    assert all(cause in files.faults[line] for line, cause in causes.items())
    assert (files.report.rows, files.report.rejected) == (9, 6)


def test_a_bad_json_line_spoils_no_others(files):
    lines = ['{"user": "a", "item', '{"user": "b", "item": "c"}', "7", '{"user": true, "item": "\\ud800"}']
    assert files.events("\n".join(lines)) == [("b", "c")]
    assert list(files.faults) == [1, 3, 4]


def test_quotes_in_tab_separated_text_stay(files):
    assert files.events('user\titem\na\t"Weird Al" Yankovic\n') == [("a", '"Weird Al" Yankovic')]


def test_the_fast_reader_declines_or_agrees_with_the_thorough_one(files):
    chance, accepted = random.Random(0), 0
    pieces = ["a", "é", "7", " ", '"', ",", "#", "\\", "\t", "\0", "\ufeff", "user", "\n", "\r", ""]
    for _ in range(80):
        text, end = io.StringIO(), chance.choice(["\n", "\r\n"])
        text.write(chance.choice(["", "\ufeff", "Title" + end, end, '"A' + end + 'title"' + end]))
        rows = [["".join(chance.choices(pieces, k=chance.randint(1, 2))) for _ in "abc"] for _ in "12"]
        csv.writer(text, lineterminator=end).writerows([["user", "item", "note"], *rows])
        content = text.getvalue()
        if chance.random() < 0.5:
            place = len(content) - chance.randrange(12)
            content = content[:place] + chance.choice(pieces) + content[place + chance.randint(0, 1) :]
        with (
            open_table(files.save(content), EVENTS, EventOptions(header_line=None), files.folder) as table,
            connect(files.folder) as duck,
        ):
            if table.load and table.load(duck, {"user_id": 0, "item_id": 1}):
                accepted += 1
                blocks = list(table.blocks())
                slow = [
                    (n, *row[:2]) for block in blocks for n, row in zip(block.lines, block.rows, strict=True)
                ]
                assert duck.execute("FROM texts ORDER BY line").fetchall() == slow, repr(content)
                assert not any(block.rejects for block in blocks), repr(content)
    assert accepted > 10
