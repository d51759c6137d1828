"""A tool is an async function; its signature and docstring are what the model is told."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, get_args, get_origin

from homarus.errors import HomarusError
from homarus.models.request import ToolSpec
from homarus.store.disk import parse_record
from homarus.text.strings import one_line, tokens

ToolFunction = Callable[..., Awaitable[str | tuple[str, bool]]]
"""Returns its output, or its output and whether it failed. Raises `HomarusError` to refuse."""

_JSON_TYPES: dict[type, str] = {str: "string", int: "integer", bool: "boolean"}


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    action: ToolFunction
    public: bool = False
    """Whether it is offered where other people take part."""
    checked: bool = True
    """False if the tool checks its own arguments, as an MCP server does."""

    def arguments(self, text: str) -> dict[str, Any]:
        given = parse_record(text)
        if given is None:
            raise HomarusError("The arguments were not a JSON object.")
        if not self.checked:
            return given
        known = self.spec.parameters["properties"]
        given = {name: value for name, value in given.items() if value is not None}
        for name in self.spec.parameters["required"]:
            if name not in given:
                raise HomarusError("{} needs {!r}.", self.spec.name, name)
        for name, value in given.items():
            if name not in known:
                raise HomarusError(
                    "{} takes only {}, not {!r}.", self.spec.name, ", ".join(known), name
                )
            if _JSON_TYPES.get(type(value)) != known[name]["type"]:
                raise HomarusError("{!r} must be of type {}.", name, known[name]["type"])
        return given


def tool(*, public: bool = False) -> Callable[[ToolFunction], Tool]:
    """The first parameter is the `Run`. Describe another with `Annotated[str, "…"]`."""

    def described(action: ToolFunction) -> Tool:
        parameters = list(inspect.signature(action).parameters.values())[1:]
        schema = {
            "type": "object",
            "properties": {p.name: _property(p.annotation) for p in parameters},
            "required": [p.name for p in parameters if p.default is p.empty],
        }
        return Tool(
            ToolSpec(action.__name__, one_line(action.__doc__ or ""), schema), action, public
        )

    return described


def _property(annotation: Any) -> dict[str, str]:
    if get_origin(annotation) is Annotated:
        kind, description = get_args(annotation)
        return {"type": _JSON_TYPES[kind], "description": description}
    return {"type": _JSON_TYPES[annotation]}


def capped(output: str, max_tokens: int) -> str:
    """The start and the end, since errors come last."""
    if tokens(output) <= max_tokens:
        return output
    data, keep = output.encode("utf-8", "replace"), max_tokens * 4
    head, tail = data[: keep * 3 // 4], data[-keep // 4 :]
    gap = f"\n[… {len(data) - keep:,} bytes left out …]\n"
    return head.decode(errors="ignore") + gap + tail.decode(errors="ignore")
