"""Markdown and code as HTML. These are the only ways in which anyone's text becomes markup."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlencode

from markdown_it import MarkdownIt
from markdown_it.common.normalize_url import validateLink
from markdown_it.common.utils import escapeHtml
from markdown_it.renderer import RendererHTML
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from homarus.language import HAN
from homarus.text.strings import clip

LONGEST_MARKDOWN = 100_000
"""In characters. A longer text is shown as it is."""
LONGEST_COLOURED = 20_000
_CHINESE = re.compile(f"[{HAN}\u3001-\u303f\uff01-\uff65]")
_LOCAL = re.compile(r"(?i)(?:file://|sandbox:)?(?![a-z][a-z\d+.-]*:|//)([^#?]+)")


def markdown(text: str, session: str = "") -> Markup:
    """A link to a path opens that file, as the `session` wrote it."""
    if len(text) > LONGEST_MARKDOWN:
        return Markup('<p class="plain">{}</p>').format(text)
    return Markup(_MARKDOWN.render(text, {"session": session}))


def coloured(code: str, language: str) -> Markup:
    """`language` is a name or a file's ending. The colours are classes, as no style is allowed."""
    is_short = len(code) <= LONGEST_COLOURED
    return _coloured(code, language.lower()[:30]) if is_short else Markup.escape(code)


@lru_cache(512)
def _coloured(code: str, language: str) -> Markup:
    with suppress(ClassNotFound):
        lexer = get_lexer_by_name(language, stripnl=False, ensurenl=False)
        html = highlight(code, lexer, HtmlFormatter(nowrap=True))
        return Markup(html if code.endswith("\n") else html.removesuffix("\n"))
    return Markup.escape(code)


def _destination(address: str, environment: dict[str, Any]) -> dict[str, str]:
    """No link in a text leads to any page of ours but a file's."""
    if local := _LOCAL.match(address):
        query = {"name": unquote(local[1]), "session": environment["session"]}
        return {"href": f"file?{urlencode(query)}"}
    return {"href": address, "target": "_blank", "rel": "noreferrer"}


def _image(self: RendererHTML, tokens: Sequence[Token], at: int, _: Any, environment: Any) -> str:
    """A link, as loading an image would tell its host whatever a model put in the address."""
    source = str(tokens[at].attrGet("src"))
    link = Token("link_open", "a", 1, {"class": "image", **_destination(source, environment)})
    return f"<a{self.renderAttrs(link)}>{escapeHtml(tokens[at].content or clip(source, 20))}</a>"


def _link(self: RendererHTML, tokens: Sequence[Token], at: int, *rest: Any) -> str:
    tokens[at].attrs |= _destination(str(tokens[at].attrs["href"]), rest[-1])
    return self.renderToken(tokens, at, *rest)


def _cell(self: RendererHTML, tokens: Sequence[Token], at: int, *rest: Any) -> str:
    """With a block inside that keeps its width, or Chinese would shrink to a character a line."""
    token = tokens[at]
    if style := token.attrs.pop("style", ""):  # the content security policy allows none
        token.attrSet("class", str(style).removeprefix("text-align:"))
    tag = self.renderToken(tokens, at, *rest)
    return f"{tag}<div>" if token.nesting > 0 else f"</div>{tag}"


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark goes by spaces, so it sees no bold in `**注意：**这里`. Chinese has none."""
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before, after = state.src[start - 1 : start] or " ", state.src[state.pos : state.pos + 1] or " "
    if state.src[start] == "*" and _CHINESE.search(before + after):
        for mark in state.delimiters[known:]:
            mark.open, mark.close = not after.isspace(), not before.isspace()
    return True


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith("file:///") or validateLink(url)


_MARKDOWN = _Markdown(
    "js-default",
    {
        "breaks": True,
        "maxNesting": 24,
        "highlight": lambda code, name, _: str(coloured(code, name)),
    },
)
_MARKDOWN.add_render_rule("image", _image)
_MARKDOWN.inline.ruler.at("emphasis", _emphasis)
_MARKDOWN.add_render_rule("link_open", _link)
for _rule in ("th_open", "td_open", "th_close", "td_close"):
    _MARKDOWN.add_render_rule(_rule, _cell)
