"""From values to HTML. Templates escape everything, and only `markdown` makes markup of text."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup

from homarus.errors import HomarusError
from homarus.language import HAN, say
from homarus.lessons.promotion import STRIKES
from homarus.store.disk import parse_record
from homarus.text.strings import clip, one_line, storable

FOLDER = Path(__file__).parent
LONGEST_MARKDOWN = 100_000
"""In characters. A longer text is shown as it is."""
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


def markdown(text: str) -> Markup:
    if len(text) > LONGEST_MARKDOWN:
        return Markup('<p class="plain">{}</p>').format(text)
    return Markup(_MARKDOWN.render(text))


def diff_files(diff: str) -> list[tuple[str, list[str]]]:
    """Each file's name and its lines. A diff that names no file has one part, with no name."""
    found = []
    for part in filter(None, re.split(r"(?m)^(?=diff --git )", diff)):
        head, hunk, rest = part.partition("\n@@")
        named = part.startswith(("diff --git ", "--- "))
        name = re.findall(r"(?m)^(?:---|\+\+\+) \"?(?:[ab]/)?(?!/dev/null)(.*?)\"?\t?$", head)
        lines = (hunk.lstrip() + rest if named and hunk else part).rstrip("\n").split("\n")
        found.append((_unquoted(name[-1]) if named and name else "", lines))
    return found


def _unquoted(name: str) -> str:
    """Git writes each byte of a Chinese file name in octal."""
    raw = re.sub(rb"\\([0-3][0-7]{2})", lambda found: bytes([int(found[1], 8)]), name.encode())
    return raw.decode(errors="replace")


def _gist(arguments: str) -> str:
    """The first argument of a tool call, which is its command, path, URL or query."""
    return clip(one_line(str(next(iter((parse_record(arguments) or {}).values()), ""))), 40)


def _image(self: RendererHTML, tokens: Sequence[Token], at: int, *_: Any) -> str:
    """A link, as loading an image would tell its host whatever a model put in the address."""
    source = str(tokens[at].attrGet("src"))
    link = Markup('<a class="image" href="{}" target="_blank" rel="noreferrer">{}</a>')
    return str(link.format(source, tokens[at].content or clip(source, 20)))


def _opening(self: RendererHTML, tokens: Sequence[Token], at: int, *rest: Any) -> str:
    token = tokens[at]
    if token.tag == "a":
        token.attrs |= {"target": "_blank", "rel": "noreferrer"}
    elif style := token.attrs.pop("style", ""):  # the content security policy allows none
        token.attrSet("class", str(style).removeprefix("text-align:"))
    return self.renderToken(tokens, at, *rest)


def _text(self: RendererHTML, tokens: Sequence[Token], at: int, *_: Any) -> str:
    """CommonMark does not see bold in `**注意：**这里`, which is how models write Chinese."""
    bold = rf"\*\*(?=[^*\s])(?=[^*]*[{HAN}])([^*]+)\*\*"
    return re.sub(bold, r"<strong>\1</strong>", escapeHtml(tokens[at].content))


_MARKDOWN = MarkdownIt("js-default", {"breaks": True, "maxNesting": 24})
_MARKDOWN.add_render_rule("image", _image)
_MARKDOWN.add_render_rule("text", _text)
for _rule in ("link_open", "th_open", "td_open"):
    _MARKDOWN.add_render_rule(_rule, _opening)


@cache
def _environment(chinese: bool) -> jinja2.Environment:
    """Templates hold both languages side by side, as `t("English", "中文")`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        t=lambda *texts: texts[chinese],
        edition=max(file.stat().st_mtime_ns for file in (FOLDER / "static").iterdir()),
        say=say,
        STRIKES=STRIKES,
        DIFF_LINES=DIFF_LINES,
    )
    environment.filters.update(
        markdown=markdown,
        diff_files=diff_files,
        gist=_gist,
        clip=clip,
        number="{:,}".format,
        time=lambda stored: str(stored or "")[:16].replace("T", " "),
    )
    return environment
