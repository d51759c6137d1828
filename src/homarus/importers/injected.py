"""Taking out of a user message what a program put there.

A reader marks a message that no person typed with the origin "schedule". It is then left out,
with the replies to it.
"""

import re

from homarus.store.messages import Origin

_TAGS = (
    "system-reminder", "command-name", "command-message", "command-args", "local-command-stdout",
    "local-command-stderr", "local-command-caveat", "bash-input", "bash-stdout", "bash-stderr",
    "ide_opened_file", "ide_selection", "ide_diagnostics", "task-notification", "teammate-message",
    "user-prompt-submit-hook", "environment_context", "user_instructions", "INSTRUCTIONS",
    "turn_aborted", "user_shell_command", "subagent_notification", "user_action", "skill",
    "hook_prompt", "relevant-memories", "active_memory_plugin", "memory-context",
)  # fmt: skip
_CLOSING = {f"<{tag}": f"</{tag}>" for tag in _TAGS} | {
    "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT": "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>",
    "[Runtime Context": "[/Runtime Context]",
    "[Chat messages since your last reply": "[Current message - respond to this]",
    "[Replying to": "[/Replying]",
}
_OPENING = re.compile(f"({'|'.join(map(re.escape, _CLOSING))})(?=[ >:\\]])")
_CONTEXT_HEADER = re.compile(r"\(untrusted[^()]{0,80}\):\s*$|⟦openclaw:ctx⟧")
_SYSTEM_LINE = re.compile(
    r"System(?: \(untrusted\))?: \[|\[(?:message_id:|media attached|Request interrupted)"
)
_ENVELOPE = re.compile(r"\s*\[[^\[\]\n]{0,120}\d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\[\]\n]{0,30}\] ?")
_MACHINE = re.compile(
    r"Read HEARTBEAT\.md|\[cron:|\[Scheduled Task\]|\[(?:Subagent|SYSTEM|Inter-session)"
    r"|\[System(?:[:\]]| (?i:message|note|notice|notification|event|reminder|prompt))"
    r"|\[(?:OpenClaw heartbeat|CONTEXT COMPACTION)|Pre-compaction memory flush"
    r"|A new session was started via|A scheduled reminder has been triggered|Stop hook feedback"
    r"|This session is being continued from a previous|# AGENTS\.md instructions"
    r"|Caveat: The messages below|Base directory for this skill|/[a-z-]{2,20}$"
)
_NOT_A_CHAT = re.compile(r"(?:^|:)(?:cron|heartbeat|dream|dreaming|subagent|hook|system)\b")
_GROUP = re.compile(r":(?:group|channel|supergroup):|^telegram:-|^discord:|^slack:[CG]|@g\.us")
_GROUP_MARK = re.compile(r'"is_group_chat": ?true|"chat_id": ?"(?:channel|group):|"group_subject"')


def typed(text: str, chat_key: str = "") -> tuple[str, Origin]:
    """What a person typed, and who that was. In a group it may have been anyone."""
    origin: Origin = "other" if _GROUP.search(chat_key) or _GROUP_MARK.search(text) else "owner"
    words = _without_envelope(_without_blocks(text)).strip()
    if _NOT_A_CHAT.search(chat_key) or _MACHINE.match(words) or (text.strip() and not words):
        origin = "schedule"
    return words, origin


def below_open_files(text: str) -> str:
    """Codex's editor extension puts the open files above what was typed."""
    return text.rpartition("## My request for Codex:")[2]


def answered(text: str) -> str:
    text = re.sub(r"\[\[ ?reply_to[^\[\]]{0,80}\]\]|</?final>", "", text).strip()
    return "" if text in ("HEARTBEAT_OK", "NO_REPLY") else text


def _without_blocks(text: str) -> str:
    kept, position = [], 0
    unclosed: set[str] = set()
    while found := _OPENING.search(text, position):
        closing = _CLOSING[found[1]]
        end = -1 if closing in unclosed else text.find(closing, found.end())
        if end >= 0:
            kept.append(text[position : found.start()])
            position = end + len(closing)
            continue
        unclosed.add(closing)
        if found[1] == "[Runtime Context":  # early nanobot ends it with a blank line
            kept.append(text[position : found.start()])
            blank = text.find("\n\n", found.end())
            position = blank if blank >= 0 else len(text)
        else:
            kept.append(text[position : found.end()])
            position = found.end()
    return "".join([*kept, text[position:]])


def _without_envelope(text: str) -> str:
    """OpenClaw's headers, each with the fenced block or the paragraph under it."""
    kept, state = [], "text"
    for line in text.split("\n"):
        if state == "fence":
            state = "text" if line.startswith("```") else state
        elif state == "header" and line.startswith("```"):
            state = "fence"
        elif state != "text":
            state = "paragraph" if line.strip() else "text"
        elif line.startswith("Untrusted context (metadata"):
            break
        elif _CONTEXT_HEADER.search(line):
            state = "header"
        elif not _SYSTEM_LINE.match(line):
            kept.append(line)
    text = "\n".join(kept)
    envelope = _ENVELOPE.match(text)
    return text[envelope.end() :] if envelope else text
