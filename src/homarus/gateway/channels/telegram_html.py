"""Markdown as the few HTML tags that Telegram takes. Everything else stays text."""

import re
from html import escape

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_TAGS = {"strong": "b", "heading": "b", "em": "i", "s": "s", "code_inline": "code"}
_parser = MarkdownIt("js-default").disable(["reference", "image", "blockquote", "code"])


def to_html(markdown: str) -> str:
    lines = markdown.split("\n")

    def render(node: SyntaxTreeNode, indent: str) -> str:
        if node.type == "root":
            return "\n\n".join(render(child, indent) for child in node.children)
        if node.type in ("bullet_list", "ordered_list"):
            return "\n".join(render(child, indent) for child in node.children)
        if node.type == "list_item":
            inside = "\n".join(render(child, indent + "  ") for child in node.children)
            return f"{indent}{node.info + node.markup if node.info else '•'} {inside}"
        if node.type == "table" and node.map:
            return f"<pre>{escape(chr(10).join(lines[slice(*node.map)]))}</pre>"
        if node.type == "fence":
            remark = "" if re.fullmatch(r"[\w+#.-]*", node.info.strip(), re.ASCII) else node.info
            return f"{escape(remark)}<pre>{escape(node.content.rstrip())}</pre>"
        if node.type in ("softbreak", "hardbreak", "hr"):
            return "———" if node.type == "hr" else "\n"
        inside = "".join(render(child, indent) for child in node.children) or escape(node.content)
        if node.type == "link":
            return f'<a href="{escape(str(node.attrs["href"]))}">{inside}</a>'
        tag = _TAGS.get(node.type)
        return f"<{tag}>{inside}</{tag}>" if tag else inside

    return render(SyntaxTreeNode(_parser.parse(markdown)), "")
