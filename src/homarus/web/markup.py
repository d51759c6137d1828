"""From values to HTML. Templates escape everything, and only `prose` makes markup of text."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from homarus.checks import descriptions
from homarus.errors import HomarusError
from homarus.language import say
from homarus.lessons.promotion import STRIKES
from homarus.schedule import phrases
from homarus.store import clock
from homarus.store.disk import parse_record
from homarus.text.strings import clip, one_line, storable
from homarus.web import differences, prose
from homarus.web.retelling import retold

FOLDER = Path(__file__).parent
STATIC = f"/static/{max(file.stat().st_mtime_ns for file in (FOLDER / 'static').iterdir()):x}"
"""Changes with the files, so that no browser runs an old script against a new page."""
DIFF_LINES = 1500
ROWS = 50


class Slice(NamedTuple):
    rows: list[Any]
    number: int
    more: bool


def paged(rows: Iterable[Any], number: str, size: int = ROWS) -> Slice:
    """Takes no more of `rows` than it must. Pages count from 1."""
    if not re.fullmatch(r"[1-9][0-9]{0,6}", number):
        raise HomarusError("A page's number is a whole number from 1 on.")
    taken = list(islice(rows, (int(number) - 1) * size, int(number) * size + 1))
    return Slice(taken[:size], int(number), len(taken) > size)


def render(name: str, chinese: bool, /, **values: Any) -> str:
    """A template, or as `FILE:MACRO` one of its macros."""
    file, _, macro = name.partition(":")
    template = _environment(chinese).get_template(f"{file}.html")
    html = getattr(template.module, macro)(**values) if macro else template.render(values)
    return storable(str(html))


def _arguments(written: str) -> dict[str, str]:
    """A tool call's, as text. Some providers escape Chinese, and a model may write broken JSON."""
    given = parse_record(written)
    if given is None:
        return {"": written}
    return {
        k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in given.items()
    }


def _size(count: int) -> str:
    return jinja2.filters.do_filesizeformat(count) if count >= 1000 else f"{count} B"


def _time(stored: str | None) -> str:
    """A day, or whatever else was written by hand, stays as it is."""
    with suppress(ValueError, OverflowError):
        if stored and "T" in stored:
            return clock.owners_minute(stored)
    return stored or ""


@cache
def _environment(chinese: bool) -> jinja2.Environment:
    """Templates hold both languages side by side, as `t("English", "中文")`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(
        t=lambda *texts: texts[chinese],
        say=say,
        side_by_side=differences.side_by_side,
        STATIC=STATIC,
        STRIKES=STRIKES,
        DIFF_LINES=DIFF_LINES,
    )
    environment.filters.update(
        markdown=prose.markdown,
        coloured=prose.coloured,
        diff_files=differences.diff_files,
        without_marks=differences.without_marks,
        retold=lambda stored, is_ours=True: retold(str(stored), chinese, is_ours=is_ours),
        plain_check=descriptions.describe,
        plain_timing=phrases.describe,
        arguments=_arguments,
        clip=clip,
        one_line=one_line,
        size=_size,
        number="{:,}".format,
        time=_time,
        weekday=lambda stored: clock.parse(stored).weekday(),
    )
    return environment
