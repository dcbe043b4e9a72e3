"""Timestamps, which records and reports spell in ISO 8601."""

import time


def seconds(stamp: str) -> float | None:
    import datetime

    if stamp[10:11] not in "T ":  # Python takes any character here, and the clients do not
        return None
    try:
        return datetime.datetime.fromisoformat(stamp).timestamp()
    except ValueError, OverflowError, OSError:
        return None


def timestamp(moment: float) -> str:
    """To the millisecond, as in a record."""
    whole, milliseconds = divmod(round(moment * 1e3), 1000)
    return f"{report_time(whole)[:-1]}.{milliseconds:03}Z"


def report_time(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def just_after(stamp: str) -> str:
    return timestamp((seconds(stamp) or 0) + 0.001)
