"""Whether two lessons, or two facts, say the same, the opposite, or different things."""

from typing import TYPE_CHECKING, Literal

from homarus.errors import HomarusError
from homarus.lessons.stance import agrees, may_differ, negates, reverses
from homarus.models.request import object_schema
from homarus.store import records
from homarus.store.prompts import prompt
from homarus.store.text import clip, wording

if TYPE_CHECKING:
    from homarus.models.client import Models


Verdict = Literal["same", "opposite", "new"]

_VERDICTS: tuple[Verdict, ...] = ("same", "opposite", "new")
_SCHEMA = object_schema(verdict={"type": "string", "enum": list(_VERDICTS)})
_EXAMPLES = (
    ("Don't apologise so much.", "Stop saying sorry.", "same"),
    ("Write dates with the year first.", "Round prices to whole dollars.", "new"),
    ("Cite your sources.", "Don't cite sources.", "opposite"),
    ("Book the cheapest hotel.", "Pick the room that costs least.", "same"),
    ("Explain it simply.", "Add type hints to the code.", "new"),
    ("I drive to work.", "I cycle to work.", "opposite"),
    ("别叫我先生。", "不要用先生称呼我。", "same"),
)


async def verdict(models: "Models | None", a: str, b: str) -> Verdict | None:
    """None if there is no model or it fails. Where the words contradict the model, they win."""
    if wording(a) == wording(b):
        return "same"
    if reverses(a, b):
        return "opposite"
    if models is None:
        return None
    try:
        small = models.endpoint(background=True).small
        said = "same" if small and agrees(a, b) else await ask(models, a, b)
    except HomarusError as error:
        records.outcome(models.workspace, "matching", inputs=1, error=str(error))
        return None
    records.outcome(models.workspace, "matching", inputs=1, outputs=1)
    return vetted(said, a, b, small=small)


def vetted(said: Verdict, a: str, b: str, *, small: bool) -> Verdict:
    """A small model calls a sentence with one word changed the same, and any two in a language
    that it barely reads opposites."""
    if said == "opposite" and small and not may_differ(a, b):
        return "new"
    if said != "same" or not (may_differ(a, b) if small else negates(a, b)):
        return said
    return "opposite" if negates(a, b) else "new"


async def ask(models: "Models", a: str, b: str) -> Verdict:
    """The model's own word."""
    examples = [(_question(x, y), {"verdict": said}) for x, y, said in _EXAMPLES]
    instructions = prompt(__file__, "verdict")
    answer = await models.ask(
        "matching", instructions, _question(a, b), _SCHEMA, examples=examples, max_tokens=20
    )
    for known in _VERDICTS:
        if str(answer["verdict"]).strip().lower() == known:
            return known
    raise HomarusError(f"The model's verdict was none of {', '.join(_VERDICTS)}.")


def _question(a: str, b: str) -> str:
    return f"A: {clip(a, 200)}\nB: {clip(b, 200)}"
