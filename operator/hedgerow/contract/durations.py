"""Lengths of time as people write them: `30m`, `1h30m`, `30 min`, `1.5h`, `2 days` or `PT30M`."""

import re
from datetime import timedelta

MAX_LENGTH = 32
LONGEST = timedelta(days=3650)

_UNITS = {
    "weeks": "w|wks?|weeks?",
    "days": "d|days?",
    "hours": "h|hrs?|hours?",
    "minutes": "m|mins?|minutes?",
    "seconds": "s|secs?|seconds?",
    "milliseconds": "ms",
}
_NUMBER = r"[0-9]*\.?[0-9]+"
_TERM = re.compile(
    rf"({_NUMBER}) *(?:{'|'.join(f'(?P<{unit}>{words})' for unit, words in _UNITS.items())})(?![a-su-z])"
)
_ISO = rf"p({_NUMBER}[wd])*(t({_NUMBER}[hms])+)?"

# The API server applies the same expression.
SYNTAX = rf"(?i)^ *(({_NUMBER} *({'|'.join(_UNITS.values())}) *)+|{_ISO}) *$"


def parse(value: object) -> timedelta:
    """Raises `ValueError` unless it is a positive length of time with a unit."""
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    else:
        text = value if isinstance(value, str) else str(value) if isinstance(value, int | float) else ""
        if re.fullmatch(_NUMBER, text.strip()[:MAX_LENGTH]):
            raise ValueError("a bare number is ambiguous: add a unit, as in 90s, 30m or 2h")
        if text.lstrip().startswith("-"):
            raise ValueError("a duration must be more than zero")
        if len(text) > MAX_LENGTH or not re.fullmatch(SYNTAX, text, re.ASCII):
            raise ValueError("not a duration: write it as in 90s, 30m, 1h30m or 2d")
        seconds = sum(
            float(term[1]) * timedelta(**{str(term.lastgroup): 1}).total_seconds()
            for term in _TERM.finditer(text.lower())
        )
    if seconds < 0.001:
        raise ValueError("a duration must be more than zero, and at least 1ms")
    if seconds > LONGEST.total_seconds():
        raise ValueError(f"a duration may be at most {spell(LONGEST)}")
    return timedelta(milliseconds=round(seconds * 1000))


def spell(duration: timedelta) -> str:
    """The shortest usual spelling, such as `1h30m`."""
    left = round(duration.total_seconds() * 1000)
    text = ""
    for unit, size in (("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)):
        count, left = divmod(left, size)
        text += f"{count}{unit}" if count else ""
    return text or "0s"
