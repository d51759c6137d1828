"""Running commands: with the owner's approval, without keys, and sandboxed where possible."""

import asyncio
import contextlib
import os
import re
import shlex
import shutil
import signal
from collections.abc import Sequence
from typing import Annotated

from homarus.agent.run import Run
from homarus.agent.tools.tool import ToolSettings, tool
from homarus.store.config import is_secret_name

LONGEST_SECONDS = 600
BYTES_KEPT = 2**17


@tool()
async def shell(
    run: Run, command: str, timeout: Annotated[int, "seconds"] = 120
) -> tuple[str, bool]:
    """Run a shell command in the working folder. The user is asked first."""
    settings = run.workspace.settings(ToolSettings)
    if not is_allowed(command, settings.allow_commands):
        await run.require_approval(
            f"Run in {run.folder}?\n{command}", tool="shell", subject=command.strip()
        )
    environment = {name: value for name, value in os.environ.items() if not is_secret_name(name)}
    environment |= {
        name: run.workspace.home.config.secret(name) for name in settings.pass_variables
    }
    process = await asyncio.create_subprocess_exec(
        *(_sandbox(run) if settings.sandbox else ()),
        shutil.which("bash") or "/bin/sh",
        "-c",
        command,
        cwd=run.folder,
        env=environment,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )
    output, seconds = bytearray(), min(max(timeout, 1), LONGEST_SECONDS)
    try:
        async with asyncio.timeout(seconds):
            while process.stdout and (chunk := await process.stdout.read(2**16)):
                output += chunk
                del output[BYTES_KEPT:-BYTES_KEPT]
            ending = f"Exit code {code}" if (code := await process.wait()) else ""
    except TimeoutError:
        ending = f"Stopped after {seconds} seconds"
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
    return f"{ending}\n{output.decode(errors='replace')}".strip(), bool(ending)


def is_allowed(command: str, prefixes: Sequence[str]) -> bool:
    """Only a single plain command can match: one that chains, pipes or expands matches nothing."""
    if re.search(r"[;&|<>$`(){}\n\r\\]", command):
        return False
    try:
        words = shlex.split(command)
    except ValueError:
        return False
    return any(words[: len(prefix)] == prefix for prefix in map(str.split, prefixes) if prefix)


def _sandbox(run: Run) -> list[str]:
    """Bubblewrap's arguments. Later mounts cover earlier ones, so the order matters."""
    bubblewrap = shutil.which("bwrap")
    if bubblewrap is None:
        return []
    home, workspace, folder = run.workspace.home, run.workspace.root, str(run.folder)
    arguments = [
        bubblewrap,
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--proc",
        "/proc",
        "--tmpfs",
        "/tmp",
    ]
    arguments += ["--bind", folder, folder, "--tmpfs", str(home.root)]
    for readable in (workspace / "skills", home.global_folder / "skills", home.shared_context):
        arguments += ["--ro-bind-try", str(readable), str(readable)]
    if run.folder.is_relative_to(workspace / "work"):
        arguments += ["--bind", folder, folder]
    elif run.folder.is_relative_to(workspace):  # its files shape prompts
        arguments += ["--ro-bind", folder, folder]
    return [
        *arguments,
        "--remount-ro",
        str(home.root),
        "--unshare-pid",
        "--cap-drop",
        "ALL",
        "--die-with-parent",
        "--chdir",
        folder,
    ]
