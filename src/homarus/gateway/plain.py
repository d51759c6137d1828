"""The model alone, for the titles and tags that chat apps ask for. Nothing is recalled or kept."""

import re
from collections.abc import Sequence

from homarus.agent.consolidator import prompt_budget
from homarus.models.client import Models
from homarus.models.request import Request
from homarus.store.home import Workspace
from homarus.store.messages import Message, well_formed

NAME = "homarus:plain"
_OPEN_WEBUI_TASK = re.compile(r"\s*### Task:.*(<chat_history>|### Chat History)", re.DOTALL)
"""It sends these to the chat's own model unless it is given another. Its template for a question
about documents starts alike, but has no chat history in it."""


def is_housekeeping(messages: Sequence[Message]) -> bool:
    return len(messages) == 1 and bool(_OPEN_WEBUI_TASK.match(messages[0].content))


async def answer(workspace: Workspace, instructions: str, messages: Sequence[Message]) -> str:
    models = Models(workspace, background=True)
    await models.download(background=True)
    room = prompt_budget(models.endpoint(background=True).window) // 2
    sent = [message.as_sent(room, reader="") for message in messages]
    request = Request(instructions, well_formed(sent), quick=True)
    return (await models.complete(request, "plain")).message.content
