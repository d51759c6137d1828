"""`chat -m` through a running gateway, which spares this process from importing the agent."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from homarus.cli.common import can_ask, show, show_json, tell, tell_receipt
from homarus.errors import HomarusError
from homarus.gateway import client
from homarus.store.home import Workspace
from homarus.store.messages import Attachment
from homarus.store.text import clip, one_line


def send(
    workspace: Workspace, session: str, text: str, files: Sequence[Attachment], as_json: bool
) -> bool:
    """False if there is no gateway that will take the message, which is then still unsent."""
    gateway = client.find(workspace.home)
    if gateway is None:
        return False
    request = {
        "agent": workspace.name,
        "session": session,
        "folder": str(Path.cwd()),
        "text": text,
        "attachments": [vars(file) for file in files],
        "model": client.chosen_model(),
        "can_approve": can_ask(),
    }
    started = False
    try:
        for event in gateway.stream("/api/chat", request, timeout=600):
            started = True
            if event["type"] == "Approval":
                gateway.call("/api/approve", {"id": event["id"], "verdict": _verdict(event)})
            print_event(event, as_json)
            if event["type"] == "Done":
                return True
    except client.DeclinedError:
        if started:
            raise
        return False
    raise HomarusError("The gateway stopped before it had answered. Check `homarus status`.")


def print_event(event: dict[str, Any], as_json: bool) -> None:
    """One event of a turn, whether it ran here or there. Only final text goes to stdout."""
    match event["type"]:
        case "Answer" if not as_json:
            show(event["text"])
        case "ToolStarted":
            tell(f"· {event['name']} {clip(one_line(event['arguments']), 30)}")
        case "Receipt":
            tell_receipt(event["text"], event["change"])
        case "Notice":
            tell(event["text"])
        case "Done" if as_json:
            show_json({name: value for name, value in event.items() if name != "type"})
        case "Error":
            raise HomarusError(event["text"])


def _verdict(event: dict[str, Any]) -> str:
    import asyncio

    from homarus.agent.events import Approval
    from homarus.cli.chat import confirm

    return asyncio.run(confirm(Approval(event["question"], event["can_remember"])))
