"""The loop that every kind of run shares. It knows nothing of storage, prompts or screens."""

from collections import Counter
from typing import Protocol

from homarus.language import say
from homarus.store.messages import Message, ToolCall

SAME_CALLS_ALLOWED = 3


class Seams(Protocol):
    async def ask_model(self) -> Message:
        """The model's next message, given everything kept so far."""

    async def run_tool(self, call: ToolCall) -> Message:
        """Its result. A tool's failure is a result too."""

    def keep(self, message: Message) -> None: ...

    async def send_back(self, draft: Message) -> bool:
        """True if the run owes something yet, and the model has been told so."""

    def gives_way(self) -> bool:
        """True if the user has written again, so that the next step should see that."""


async def run(seams: Seams, max_steps: int) -> Message | None:
    """The closing message, not yet kept, or None if it gave way to the user's next message.

    Every tool call that is kept gets its result.
    """
    repeats: Counter[tuple[str, str, str]] = Counter()
    seen: set[tuple[str, str, str]] = set()
    for _ in range(max_steps):
        if seams.gives_way():
            return None
        message = await seams.ask_model()
        if not message.tool_calls:
            if await seams.send_back(message):
                continue
            return message
        seams.keep(message)
        for call in message.tool_calls:
            result = await seams.run_tool(call)
            seams.keep(result)
            step = (call.name, call.arguments, result.content)
            if step not in seen:  # progress: a check after each new edit is no loop
                repeats.clear()
            seen.add(step)
            repeats[step] += 1
        (name, *_), times = repeats.most_common(1)[0]
        if times >= SAME_CALLS_ALLOWED:
            return _stopped(say("I called {} {} times with the same result", name, times))
    return _stopped(say("I reached the limit of {} steps", max_steps))


def _stopped(reason: str) -> Message:
    return Message(
        "assistant", say("I stopped because {}. Tell me how to go on.", reason), failed=True
    )
