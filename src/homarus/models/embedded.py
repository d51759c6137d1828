"""The embedded model: llama.cpp in this process, on a loopback port with a random key."""

import dataclasses
import logging
import os
import secrets
import threading
from pathlib import Path
from typing import Any

from homarus.errors import HomarusError
from homarus.models.downloads import DownloadError, cache_folder, download
from homarus.models.providers import Endpoint
from homarus.models.request import ModelError
from homarus.store import files
from homarus.store.text import read_text

FIRST_CHOICE = "Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf"
SECOND_CHOICE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

log = logging.getLogger("homarus")
_starting = threading.Lock()
_servers: dict[Path, tuple[Any, str, bool]] = {}


def default_name() -> str:
    return read_text(cache_folder() / "default-model").strip() or FIRST_CHOICE


def is_downloaded(name: str) -> bool:
    return _local_path(name or default_name()).is_file()


def fetch_default() -> str:
    """Download the best default that can be had, and return its name."""
    name = default_name()
    try:
        fetch(name)
    except DownloadError as error:
        if name != FIRST_CHOICE:
            raise
        log.warning("%s Using %s instead, which is weaker.", error, name := SECOND_CHOICE)
        fetch(name)
        files.replace(cache_folder() / "default-model", name.encode())
    return name


def fetch(name: str) -> Path:
    """`name` is a GGUF file on disk, `OWNER/REPOSITORY/FILE.gguf`, or a SmolLM2 repository."""
    path = _local_path(name)
    if path.is_file():
        return path
    owner, _, rest = name.partition("/")
    repository, _, filename = rest.partition("/")
    if not repository or owner in ("", ".", "..", "~"):
        raise HomarusError(f"There is no model file {name}. Use a GGUF path or OWNER/REPO/FILE.")
    with files.lock(cache_folder() / "download.lock", timeout=3600):
        if not path.is_file() and filename:
            source = download(f"{owner}/{repository}", filename)
            path.unlink(missing_ok=True)
            path.symlink_to(source)
        elif not path.is_file():
            from homarus.models.conversion import convert

            convert(name, path)
    return path


def start(endpoint: Endpoint) -> Endpoint:
    """Load the model, once per process, and return where it listens. Blocks."""
    with _starting:
        path = fetch(endpoint.name)
        if path not in _servers:
            _servers[path] = _serve(path, endpoint.window)
    server, key, calls_tools = _servers[path]
    url = f"{server.listening_address}/v1"
    return dataclasses.replace(
        endpoint, base_url=url, api_key=key, tools=endpoint.tools and calls_tools
    )


def _local_path(name: str) -> Path:
    on_disk = Path(name).expanduser()
    return (
        on_disk
        if on_disk.is_file()
        else cache_folder() / f"{name.removesuffix('.gguf').replace('/', '--')}.gguf"
    )


def _serve(path: Path, window: int) -> tuple[Any, str, bool]:
    import httpx2
    import xllamacpp

    key = secrets.token_urlsafe()
    parameters = xllamacpp.CommonParams()
    parameters.model.path = str(path)
    parameters.n_ctx = window
    parameters.api_keys = [key]
    parameters.ui = parameters.warmup = False
    parameters.verbosity = -1
    parameters.enable_reasoning = 0  # thinking takes minutes on a processor
    parameters.default_template_kwargs = {"enable_thinking": "false"}
    parameters.cache_ram_mib = 1024
    if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) <= 4:
        threads = len(os.sched_getaffinity(0))
        parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = threads
    try:
        server = xllamacpp.Server(parameters)
    except RuntimeError as error:
        raise ModelError(f"Cannot load {path} ({error}). Delete it to fetch it again.") from None
    properties = httpx2.get(
        f"{server.listening_address}/props",
        headers={"authorization": f"Bearer {key}"},
        trust_env=False,
    ).json()
    return server, key, bool(properties["chat_template_caps"]["supports_tools"])
