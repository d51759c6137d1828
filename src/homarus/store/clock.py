"""Stored times are ISO 8601 with the owner's offset, so the first ten characters are the day."""

from datetime import UTC, datetime, timedelta, timezone, tzinfo

from homarus.errors import HomarusError, log
from homarus.language import say
from homarus.text.strings import clip

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_zone: tzinfo | None = None
"""The owner's. Until one is set, this machine's stands in."""
_named = ""


def use_zone(name: str) -> None:
    """For the whole process. With one that does not exist, nothing can be scheduled."""
    global _zone, _named
    if name.strip() == _named:
        return
    _named, zone = name.strip(), None
    if _named:
        from zoneinfo import ZoneInfo

        try:
            zone = ZoneInfo(zone_name())
        except HomarusError as error:
            log.warning(say("Check owner.zone: {}", error))
    _zone = zone


def variables() -> dict[str, str]:
    """For a command's environment."""
    return {"TZ": str(_zone)} if _zone else {}


def zone_name(written: str = "") -> str:
    """The IANA name, whatever its letter case. The default is the owner's zone."""
    from zoneinfo import ZoneInfo, available_timezones

    written = written.strip() or _named or _machine_zone()
    try:
        return ZoneInfo(written).key
    except (LookupError, ValueError, OSError):
        for name in available_timezones():
            if name.casefold() == written.replace(" ", "_").casefold():
                return name
    raise HomarusError(
        "{!r} is not a time zone. Use an IANA name, such as Asia/Shanghai or America/Vancouver.",
        clip(written, 20),
    )


def named_zone() -> str:
    """The owner's, as they wrote it. Empty until they have one."""
    return _named


def assumed_zone() -> str:
    """Empty once the owner has a zone of their own."""
    try:
        return "" if _named else _machine_zone()
    except HomarusError:
        return "unknown"


def _machine_zone() -> str:
    import tzlocal

    try:
        return tzlocal.get_localzone_name() or "UTC"
    except LookupError:
        raise HomarusError(
            "This machine's time zone has no IANA name. Set owner.zone, such as Asia/Shanghai."
        ) from None


def now() -> datetime:
    return local(datetime.now(UTC))


def at(seconds: float) -> datetime:
    return local(datetime.fromtimestamp(seconds, UTC))


def local(moment: datetime) -> datetime:
    """In the owner's zone. A time without an offset is taken to be there already."""
    moment = moment.replace(tzinfo=moment.tzinfo or _zone).astimezone(_zone)
    # With a fixed offset, adding an hour adds an hour, also on the night that the clocks change.
    return moment.astimezone(timezone(moment.utcoffset() or timedelta()))


def timestamp() -> str:
    return now().isoformat(timespec="seconds")


def instant() -> str:
    """For things that were said, whose order matters even within a second."""
    return now().isoformat(timespec="milliseconds")


def today() -> str:
    return now().date().isoformat()


def owners_minute(stored: str) -> str:
    """As `minute`, in the owner's zone, whichever it was stored in."""
    return minute(parse(stored).isoformat())


def minute(stored: str) -> str:
    return stored[:16].replace("T", " ")


def weekday(stored: str) -> str:
    return f"{datetime.fromisoformat(stored):%A}"


def days_ago(days: int) -> str:
    return (now() - timedelta(days=min(days, 36_500))).date().isoformat()


def parse(stored: str) -> datetime:
    """A stored time or day. One without an offset is local."""
    return local(datetime.fromisoformat(stored))
