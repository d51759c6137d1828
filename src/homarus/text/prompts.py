"""Prompts are Markdown files beside the code that sends them, with `$name` for each value."""

from pathlib import Path
from string import Template


def prompt(module_file: str, name: str, /, **values: object) -> str:
    """Fill in `prompts/NAME.md` of the calling package. A missing value is an error."""
    path = Path(module_file).parent / "prompts" / f"{name}.md"
    return Template(path.read_text("utf-8")).substitute(values).strip()
