from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from app.domain.errors import InvalidError
from app.domain.events import Event
from app.domain.fields import from_microseconds, to_microseconds
from app.transfer.options import EventOptions
from app.transfer.spreadsheet import guarded, harmless, unguarded
from app.transfer.times import Times


def times(*texts, **options):
    reading = Times(EventOptions(**options))
    for text in texts:
        reading.observe(text)
    reading.settle("when")
    return [from_microseconds(reading.read(text)).isoformat(" ").removesuffix("+00:00") for text in texts]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "2024-01-31T14:05:00Z",
            "2024-01-31 14:05",
            "2024-01-31 15:05:00+01",
            "2024-01-31T08:35:00.000-0530",
        ),
        *("2024-01-31 14:05:00 UTC", "2024-01-31 15:05:00 +0100", "2024/1/31 14:05", "20240131T140500Z"),
        *("31/01/2024 14:05", "31.01.2024, 14.05", "1/31/2024 2:05 PM", "1/31/24 14:05", "31-01-24 14:05:00"),
        *(
            "31 Jan 2024 14:05",
            "January 31st, 2024 2:05 pm",
            "31-JAN-24 14:05",
            "Wed, 31 Jan 2024 14:05:00 GMT",
        ),
        *("Wed Jan 31 2024 15:05:00 GMT+0100 (Central European Time)", "31/Jan/2024:07:05:00 -0700"),
        *("1706709900", " 1706709900.0 ", "1706709900000", "1706709900000000", "1706709900000000000"),
        *("1.7067099e9", "20240131140500", "202401311405", "45322.586805556", "2024年1月31日 14:05"),
    ],
)
def test_the_usual_spellings_of_a_time(text):
    assert times(text) == ["2024-01-31 14:05:00"]


@pytest.mark.parametrize(
    "text",
    ["soon", "31/02/2024", "2024-13-01", "1850-01-01", "Jan 31", "31 Jan 2024 2:05 CST", "14:05", "1e99"],
)
def test_what_is_no_time_is_refused(text):
    with pytest.raises(ValueError, match=r"not a date|years"):
        times(text)


def test_one_date_settles_the_order_of_all():
    assert times("05/10/2020", "13/10/2020")[0] == "2020-10-05 00:00:00"
    assert times("05/10/2020", "10/13/2020")[0] == "2020-05-10 00:00:00"
    assert times("05/10/2020", date_order="mdy") == ["2020-05-10 00:00:00"]
    assert times("20/10/05", date_order="ymd") == ["2020-10-05 00:00:00"]
    assert times("1/1/2020 12:30 am") == ["2020-01-01 00:30:00"]
    for doubtful in (["05/10/2020"], ["20/10/05"], ["05/10/2020", "13/10/2020", "10/13/2020"]):
        with pytest.raises(InvalidError, match="--date-order"):
            times(*doubtful)


def test_a_zone_applies_only_where_none_is_named(files):
    text = "user,item,time\na,b,2024-07-01 12:00:00\na,b,2024-07-01T10:00:00Z\na,b,1719828000\n"
    assert set(files.events(text, "timestamp", timezone="Europe/Berlin")) == {(1719828000 * 10**6,)}


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Pacific/Chatham"])
def test_reading_a_time_by_its_gist_agrees_with_reading_all_of_it(zone, files):
    texts = [
        f"{day}{clock}{ending}"
        for day in ("1900-01-01", "1969-12-31", "2023-09-24", "2023-02-29", "29/10/2023", "31 Jan 2024")
        for clock in (
            "",
            "T00:00:00",
            " 3:50:07",
            " 02:59:59.999999999",
            " 12:30:00.5",
            " 24:10:00",
            " 1:60:00",
        )
        for ending in ("", "Z", "+02", "-05:30", " PM")
    ] + [str(digit) * length for digit in (1, 2, 9) for length in range(1, 20)]
    reading, expected = Times(EventOptions(timezone=zone, date_order="dmy")), []
    for line, text in enumerate(texts, 2):
        with suppress(ValueError):
            if (time := reading.read(text)) < 1.75e15:
                expected.append((line, time))
    content = "user,item,time\n" + "".join(f"a,b,{text}\n" for text in texts)
    assert [
        row for row in files.events(content, "line, timestamp", timezone=zone) if row[1] < 1.75e15
    ] == expected
    assert len(expected) > 100


def test_a_small_number_among_epoch_times_is_no_spreadsheet_day(files):
    rows = files.events("user,item,time\na,b,1700000000\na,b,45000\n", "timestamp // 1000000")
    assert rows == [(1700000000,), (45000,)]


@pytest.mark.parametrize("nothing", ["NULL", "NA", "NaN", "None", "\\N"])
def test_a_dumps_word_for_nothing_is_no_type_rating_or_event_id(files, nothing):
    content = "user,item,type,rating,event_id\n" + f"a,b,{nothing},{nothing},{nothing}\n"
    assert files.events(content, "type, rating, event_id") == [("view", None, None)]


def test_a_failed_look_up_is_no_id(files):
    assert files.events("user,item\n#N/A,1.0\n\\N,2.0\nNA,3.0\nNA,#REF!\n") == [("NA", "3")]
    assert files.faults == {2: "user_id: is #N/A", 3: "user_id: is \\N", 5: "item_id: is #REF!"}


@pytest.mark.parametrize(
    ("cells", "options", "numbers"),
    [
        (["1,234", "2,5"], {}, [1.234, 2.5]),
        (["1,234", "2.5"], {}, [1234, 2.5]),
        (["1.234,5", "1 000", "−2", "(3)", "4,5-"], {}, [1234.5, 1000, -2, -3, -4.5]),
        (["1.234"], {"decimal": "comma"}, [1234]),
        (["4,5", "4.5", "+1e3", ".5", "", "NULL"], {}, [4.5, 4.5, 1000, 0.5, 1, 1]),
    ],
)
def test_numbers(files, cells, options, numbers):
    text = "user;item;quantity\n" + "".join(f"a;b;{cell}\n" for cell in cells)
    assert files.events(text, "quantity", **options) == [(number,) for number in numbers]


def test_a_point_is_doubtful_only_among_semicolons(files):
    assert files.events("user,item,rating\na,b,1.234\n", "rating") == [(1.234,)]
    with pytest.raises(InvalidError, match="--decimal"):
        files.events("user;item;rating\na;b;1.234\n")


def test_ids_lose_their_point_only_where_all_have_one(files):
    rows = files.events("user,item\n17850.0,1.0\n,2\n12.0,1.5\nTotal,\n")
    assert rows == [("17850", "1.0"), ("12", "1.5")]
    assert "17850.0 is read as 17850" in files.report.columns[0].reading
    assert files.events("user;item\n7,0;1.0\n8,0;1.00\n") == [("7", "1.0"), ("8", "1.00")]
    assert files.events("user,item\n007.0, a\n") == [("007.0", " a")]


def test_a_row_is_usable_just_where_its_event_would_be_accepted(files):
    ahead = to_microseconds(datetime.now(UTC) + timedelta(hours=25)) // 10**6
    cases = [
        *({"user_id": name} for name in ("x" * 255, "x" * 256, ".", "...", "a\x01", "a\x85b", "a/b")),
        *({"type": name} for name in ("Add To Cart ", "x" * 64, "x" * 65, "rating")),
        *({field: n} for field in ("rating", "quantity") for n in (1e12, -1e12, 1.1e12, float("inf"), 0)),
        *({"timestamp": n} for n in (ahead, -2_208_988_801, -2_208_988_800, 2 * 10**10 + 1, 86_400.5)),
        {"event_id": ".."},
        {"recommendation_id": "m1-a"},
    ]
    records = [{"user_id": "u", "item_id": "i"} | case for case in cases]
    lines = [",".join(str(record.get(name, "")) for name in Event.model_fields) for record in records]
    usable = files.events("\n".join([",".join(Event.model_fields), *lines]), "line, type, rating, timestamp")
    expected = []
    for line, record in enumerate(records, 2):
        try:
            event = Event(**record)
        except ValidationError:
            continue
        expected.append(
            (line, event.type_name, event.rating, event.timestamp and to_microseconds(event.timestamp))
        )
    assert usable == expected
    assert 5 < len(expected) < len(records) - 5


def test_a_declared_scale_holds(files):
    assert files.events("user,item,rating\na,b,5\na,b,6\n", "rating", scale=(1, 5)) == [(5,)]
    assert files.faults == {3: "rating: must lie within 1 to 5"}


@given(st.text("'=+-@\t\r\n 1.0a", max_size=6))
def test_guarded_text_runs_nothing_and_comes_back(text):
    assert unguarded(guarded(text)) == text
    for safe in (guarded(text), harmless(text)):
        assert not safe.lstrip(" ").startswith(tuple("=+@"))
        assert not safe.startswith("-") or set(safe[1:]) <= set("1.0")
