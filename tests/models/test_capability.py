import sys

import gguf
import numpy as np
import pytest
from fakes.model import Raw

from homarus.models import chat_completions, embedded
from homarus.models.client import Models
from homarus.models.request import Request
from homarus.store.messages import Message

SERVER = """
from mcp.server import MCPServer

server = MCPServer("own")

@server.tool()
def ping() -> str:
    return "pong"

server.run()
"""


def write_header(path, **billions):
    """A GGUF file that describes tensors of these sizes and leaves out their numbers."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list(["a", "你好"])
    writer.add_token_types([1, 1])
    writer.add_add_bos_token(False)
    for name, size in billions.items():
        writer.add_tensor_info(f"{name}.weight", (int(size * 1000), 10**6), np.dtype("f2"), 0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()


@pytest.fixture
def is_small(homarus, monkeypatch):
    def is_small(label=""):
        """A small model is offered fewer tools."""
        if label:
            monkeypatch.setenv("HOMARUS_MODEL", label)
        return "spawn" not in [tool["name"] for tool in homarus.json("context", "hi")["tools"]]

    return is_small


@pytest.mark.parametrize(
    "label",
    [
        "ollama:qwen3:4b",
        "ollama:gemma3:270m",
        "ollama:gemma-3n-e4b",
        "ollama:stablelm-2-1_6b",
        "ollama:Yi-6B-200K",
        "ollama:smollm3",
        "local:HuggingFaceTB/SmolLM2-135M-Instruct",
        "local:Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf",
        "local:Maker/Unknown/model.gguf",
    ],
)
def test_a_name_under_seven_billion_is_small(is_small, label):
    assert is_small(label)


@pytest.mark.parametrize(
    "label",
    [
        "ollama:mistral:7b",
        "ollama:Qwen3-30B-A3B",
        "ollama:Qwen1.5-MoE-A2.7B",
        "ollama:mixtral:8x7b",
        "ollama:Qwen2.5-14B-Instruct-1M-4bit",
        "ollama:llama_3_8b",
        "ollama:unknown",
        "local:Qwen/Qwen3-8B-GGUF/model.gguf",
    ],
)
def test_any_other_name_is_capable(is_small, label):
    assert not is_small(label)


def test_a_file_counts_for_more_than_its_name_and_is_counted_again_when_replaced(is_small, scratch):
    path = scratch / "model-70b.gguf"
    write_header(path, output=1, token_embd=2)
    assert is_small(f"local:{path}")
    write_header(path, output=6, token_embd=0.74, output_norm=0.001)
    assert not is_small(f"local:{path}")


def test_gemmas_lookup_table_is_not_counted(is_small, scratch):
    write_header(scratch / "model.gguf", output=4.5, per_layer_token_embd=2.35)
    assert is_small("local:model.gguf")


def test_a_file_that_is_cut_short_goes_by_its_name(is_small, scratch):
    path = scratch / "model-8b.gguf"
    write_header(path, output=1)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert not is_small(f"local:{path}")


def test_the_name_that_a_server_gives_counts_for_more_than_the_one_asked_for(
    is_small, homarus, model, monkeypatch
):
    monkeypatch.setenv("HOMARUS_MODEL", "openai:tiny-1b")
    model.script(Raw(200, {"choices": [{"message": {"content": "Hi."}}], "model": "Qwen3-32B"}))
    homarus("chat", "-m", "hi")
    assert not is_small()


def test_the_setting_overrides_the_chat_models_size_and_not_the_background_models(
    is_small, home, workspace
):
    home.config.path.write_text('[model]\ncapability = "capable"\nbackground = "ollama:qwen3:4b"')
    assert not is_small()
    assert Models(workspace).endpoint(background=True).small
    home.config.path.write_text('[model]\ncapability = "small"\nname = "ollama:qwen3:32b"')
    assert is_small()
    assert Models(workspace).endpoint(background=True).small


def test_a_mistyped_capability_is_explained(homarus, home, model):
    home.config.path.write_text('[model]\ncapability = "big"')
    assert "must be one of" in homarus("chat", "-m", "hi", ok=False).stderr


def test_a_capable_embedded_model_still_has_a_limit_on_its_reply(workspace):
    write_header(embedded.local_path("Maker/Big/big.gguf"), output=14)
    endpoint = Models(workspace, "local:Maker/Big/big.gguf").endpoint()
    body = chat_completions.body(endpoint, Request("", [Message("user", "hi")]))
    assert (endpoint.small, body["max_tokens"], body["temperature"]) == (False, 2048, 0.3)


def test_a_small_model_gets_fewer_tools_but_keeps_skills_and_mcp(homarus, home, model, scratch):
    (scratch / "server.py").write_text(SERVER)
    home.config.path.write_text(
        '[model]\ncapability = "small"\n[tools]\ndisabled = ["shell"]\n'
        f'[mcp.own]\ncommand = "{sys.executable}"\nargs = ["server.py"]\n'
    )
    homarus("chat", "-m", "hi")
    assert [tool["function"]["name"] for tool in model.chats[0]["tools"]] == [
        *("read_file", "write_file", "edit_file", "list_dir", "web_fetch"),
        *("recall", "skill", "schedule", "mcp_own_ping"),
    ]
