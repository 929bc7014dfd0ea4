"""The usual spellings of dates and times."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache, partial
from zoneinfo import ZoneInfo

from dateutil import parser

from app.domain.fields import EARLIEST_YEAR, to_microseconds
from app.transfer.options import FileOptions
from app.transfer.spreadsheet import MISSING
from app.transfer.values import Conventions, Reading

_EARLIEST = to_microseconds(datetime(EARLIEST_YEAR, 1, 1, tzinfo=UTC))
_LATEST = to_microseconds(datetime(9999, 12, 31, 23, 59, 59, 999_999, tzinfo=UTC))

_NUMBER = re.compile(r"-?[0-9]{1,20}([.,][0-9]{0,20})?([eE]\+?[0-9]{1,2})?")
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")
#: As spreadsheet days, the years 1954 to 2119. As seconds they would all lie on 1 January 1970.
_SERIAL_DAYS = (20_000, 80_000)
_SERIAL_START = datetime(1899, 12, 30)  # noqa: DTZ001

_DATE = re.compile(r"(\d{1,4}) ?[-/.年] ?(\d{1,2}) ?[-/.月] ?(\d{1,4})[.日]?(?:[T_,\s]+(.+))?", re.IGNORECASE)
_CLOCK = re.compile(
    r"(\d{1,2})[:.](\d\d)(?:[:.](\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\.?)?\s*"
    r"(z|utc|gmt)?(?:([+-])(\d\d?):?(\d\d)?(?: utc)?)?",
    re.IGNORECASE,
)
_MONTH = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
#: JavaScript's "GMT+0100 (Central European Time)", which the parser would take for an hour behind, and the
#: colon after a date in a web server's log.
_CLUTTER = re.compile(r"(GMT|UTC)(?=[+-])|\([^()]*\)$|(?<=/\d{4}):")

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

#: Seconds or milliseconds since the epoch, and the gist of them all.
_EPOCH, _AN_EPOCH = r"[1-9]\d{8,9}|[1-9]\d{12}", 10**9


class Times(Reading):
    """Gives microseconds since the epoch."""

    def __init__(self, options: FileOptions) -> None:
        self._zone = ZoneInfo(options.timezone)
        self._order = options.date_order
        self._orders = Conventions(
            {order: partial(_day, order, self._order) for order in _ORDERS}, self._order
        )
        self._serial = self._other_numbers = self._ordered = False
        # A gist is the start of the hour. Where clocks may be changed within one, it is that of the minute.
        kept, rest, self._zeros = (
            ("", r"[0-5]\d:", "00:00") if options.timezone == "UTC" else (r"\d\d:", "", "00")
        )
        self._clock = rf"([ T]\d\d?:{kept})({rest}[0-5]\d(\.\d+)?)"

    def gist(self, text: str) -> str:
        start = rf"regexp_replace({text}, '{self._clock}', '\1{self._zeros}')"
        return f"if(regexp_full_match({text}, '{_EPOCH}'), '{_AN_EPOCH}', {start})"

    def restored(self, text: str, gist: str, value: str) -> str:
        rest = f"'{'00:00:00'.removesuffix(self._zeros)}' || regexp_extract({text}, '{self._clock}', 2)"
        return f"""CASE
            WHEN {gist} = '{_AN_EPOCH}' THEN {text}::BIGINT * if(strlen({text}) = 13, 1000, 1000000)
            WHEN {gist} = {text} THEN {value}
            ELSE {value} + epoch_us(({rest})::TIME)
        END"""

    def observe(self, text: str) -> None:
        text = text.strip()
        if date := _DATE.fullmatch(text):
            if len(date[1]) < 4:
                self._ordered = True
                self._orders.observe(text[: date.end(3)])
        elif _NUMBER.fullmatch(text):
            serial = _SERIAL_DAYS[0] <= float(text.replace(",", ".")) < _SERIAL_DAYS[1]
            self._serial |= serial
            self._other_numbers |= not serial and text != "0"

    def settle(self, column: str) -> str:
        orders = self._orders.settle(column, "--date-order")
        self._serial &= not self._other_numbers
        kind = "spreadsheet day numbers" if self._serial else "times"
        order = f", {_ORDERS[orders[0]]}" if self._ordered and len(orders) == 1 else ""
        return f"{kind}{order}; {self._zone.key} where no zone is named"

    def read(self, text: str) -> int | None:
        text = text.strip()
        if text.lower() in MISSING:
            return None
        try:
            moment = self._number(text) if _NUMBER.fullmatch(text) else self._written(text)
            if isinstance(moment, datetime):
                moment = to_microseconds(moment.replace(tzinfo=moment.tzinfo or self._zone))
        except (ValueError, OverflowError):
            raise ValueError("is not a date or time that can be read") from None
        if not _EARLIEST <= moment <= _LATEST:
            raise ValueError(f"must lie within the years {EARLIEST_YEAR} to 9999")
        return moment

    def _number(self, text: str) -> datetime | int:
        if _COMPACT.fullmatch(digits := text.removesuffix(".0")):
            return datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}")
        number = Decimal(text.replace(",", "."))
        if self._serial:
            return _SERIAL_START + timedelta(seconds=round(number * 86_400))
        while abs(number) > 2 * 10**10 and abs(number) < 10**20:  # Milli-, micro- or nanoseconds.
            number /= 1000
        return round(number * 10**6)

    def _written(self, text: str) -> datetime:
        if date := _DATE.fullmatch(text):
            day = text[: date.end(3)]
            start = _day("ymd", "ymd", day) if len(date[1]) == 4 else self._orders.read(day)
            if start is None:
                raise ValueError
            return _at(start, date[4]) if date[4] else start
        if _MONTH.search(text) and len(text) < 100:
            # Without a year of its own the date falls in the year 1, and is refused.
            return parser.parse(_CLUTTER.sub(" ", text), default=datetime.min, tzinfos=_named_zone)  # noqa: DTZ901
        return datetime.fromisoformat(text)


@lru_cache(2**16)
def _day(order: str, asked: str | None, text: str) -> datetime | None:
    parts = dict(zip(order, re.findall(r"\d+", text), strict=True))
    year = int(parts["y"])
    if len(parts["y"]) not in (2, 4) or len(parts["d"]) > 2:
        return None
    year += 0 if len(parts["y"]) == 4 else 2000 if year < 69 else 1900
    with suppress(ValueError):
        day = datetime(year, int(parts["m"]), int(parts["d"]))  # noqa: DTZ001
        # Year first is rare with two digits, so it is a rival only where it gives no future year.
        return day if order != "ymd" or asked or year <= datetime.now(UTC).year else None
    return None


def _at(day: datetime, clock: str) -> datetime:
    if not (match := _CLOCK.fullmatch(clock)):
        raise ValueError
    hour, minute, second, fraction, half, utc, sign, hours, minutes = match.groups("")
    if half and int(hour) > 12:
        raise ValueError
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    return day.replace(
        hour=int(hour) % 12 + 12 * (half in "pP") if half else int(hour),
        minute=int(minute),
        second=int(second or 0),
        microsecond=int(fraction[:6].ljust(6, "0")),
        tzinfo=timezone(-offset if sign == "-" else offset) if utc or sign else None,
    )


def _named_zone(name: str | None, offset: int | None) -> tzinfo | None:
    """An abbreviation such as CST names several zones."""
    if offset is None and name:
        raise ValueError
    return None if offset is None else timezone(timedelta(seconds=offset))
