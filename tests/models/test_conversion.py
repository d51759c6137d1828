"""Tiny random checkpoints in the hub's cache, converted and then run by llama.cpp."""

import json
import string
from pathlib import Path

import gguf
import httpx2
import ml_dtypes
import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save_file

from homarus.errors import HomarusError
from homarus.models import embedded
from homarus.models.downloads import cache_folder
from homarus.models.providers import resolve

WIDTH = 64
# Byte-level BPE spells the bytes that cannot be printed with the characters from 256 on.
BYTES = [chr(n) for n in (*range(33, 127), *range(161, 173), *range(174, 324))]
ADDED = {"<|im_start|>": True, "<|im_end|>": True, "<tool_call>": False, "</tool_call>": False}
TOOL = {"name": "read_file", "parameters": {"type": "object", "properties": {"path": {}}}}
CALL = '<tool_call>\n{"name": "read_file", "arguments": {"path": "a.txt"}}\n</tool_call>'


def publish(repository, shards):
    """Returns the folder that holds the repository's files."""
    root = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    folder = root / "snapshots" / ("0" * 40)
    folder.mkdir(parents=True)
    (root / "refs").mkdir()
    (root / "refs" / "main").write_text(folder.name)
    vocabulary = [*BYTES, "ab"]
    shapes = {"embed_tokens": (len(vocabulary) + len(ADDED), WIDTH), "norm": (WIDTH,)}
    shapes |= {f"layers.0.{n}_layernorm": (WIDTH,) for n in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{n}_proj": (WIDTH, WIDTH) for n in "qkvo"}
    shapes |= {f"layers.0.mlp.{n}_proj": (WIDTH, WIDTH) for n in ("gate", "up", "down")}
    places = {name: shards[n % len(shards)] for n, name in enumerate(shapes)}
    random = np.random.default_rng(0)
    for shard in shards:
        tensors = {
            f"model.{name}.weight": random.normal(0, 0.02, shape).astype(ml_dtypes.bfloat16)
            for name, shape in shapes.items()
            if places[name] == shard
        }
        save_file(tensors, folder / shard)
    documents = {
        "config.json": {
            "num_hidden_layers": 1,
            "hidden_size": WIDTH,
            "intermediate_size": WIDTH,
            "num_attention_heads": 1,
            "num_key_value_heads": 1,
            "max_position_embeddings": 8192,
            "rope_theta": 10000.0,
            "rms_norm_eps": 1e-6,
            "bos_token_id": len(vocabulary),
            "eos_token_id": len(vocabulary) + 1,
        },
        "tokenizer.json": {
            "model": {"vocab": {t: n for n, t in enumerate(vocabulary)}, "merges": [["a", "b"]]},
            "added_tokens": [
                {"id": n, "content": token, "special": ADDED[token]}
                for n, token in enumerate(ADDED, len(vocabulary))
            ],
        },
        "tokenizer_config.json": {"chat_template": "{{ messages[-1].content }}"},
    }
    if len(shards) > 1:
        weights = {f"model.{name}.weight": shard for name, shard in places.items()}
        documents["model.safetensors.index.json"] = {"weight_map": weights}
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document))
    return folder


@pytest.fixture
def post(workspace):
    """Sends to the server of a tiny SmolLM3."""
    publish(embedded.SECOND_CHOICE, ["one.safetensors", "two.safetensors"])
    endpoint = embedded.start(resolve(workspace, f"local:{embedded.fetch_default()}"))
    assert endpoint.tools
    with httpx2.Client(
        base_url=endpoint.base_url.removesuffix("/v1"),
        headers={"authorization": f"Bearer {endpoint.api_key}"},
        trust_env=False,
        timeout=60,
    ) as client:
        yield lambda path, **body: client.post(path, json=body).json()


def test_smollm3_is_shown_its_earlier_calls_and_their_results(post):
    call = {"name": "read_file", "arguments": '{"path": "a.txt"}'}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Read a.txt"},
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "1", "content": "你好"},
    ]
    tools = [{"type": "function", "function": TOOL}]
    prompt = post("/apply-template", messages=messages, tools=tools)["prompt"]
    system, asked, called, result, reply = prompt.split("<|im_end|>\n")
    assert system.index('"read_file"') < system.index("Be brief.")
    assert asked == "<|im_start|>user\nRead a.txt"
    assert reply == "<|im_start|>assistant\n<think>\n\n</think>\n"
    assert called == reply + CALL
    assert "你好" in result


def test_without_tools_the_system_turn_is_closed_and_has_no_date(post):
    prompt = post("/apply-template", messages=[{"role": "user", "content": "Hi"}])["prompt"]
    system, asked, _ = prompt.split("<|im_end|>\n")
    assert asked == "<|im_start|>user\nHi"
    assert "tool" not in system
    assert not set(system.replace("June 2025", "")) & set(string.digits)


def test_a_call_that_smollm3_writes_arrives_as_a_tool_call(post):
    # Random weights would never write one, so its start is given and its end is forced.
    (closing,) = post("/tokenize", content="</tool_call>")["tokens"]
    answer = post(
        "/v1/chat/completions",
        messages=[
            {"role": "user", "content": "Read a.txt"},
            {"role": "assistant", "content": CALL.removesuffix("</tool_call>")},
        ],
        tools=[{"type": "function", "function": TOOL}],
        logit_bias=[[closing, 100]],
        max_tokens=1,
    )
    (call,) = answer["choices"][0]["message"]["tool_calls"]
    assert call["function"]["name"] == "read_file"
    assert json.loads(call["function"]["arguments"]) == {"path": "a.txt"}


def test_a_named_smollm2_is_converted_with_its_own_template():
    publish("Maker/SmolLM2-Tiny", ["model.safetensors"])
    fields = gguf.GGUFReader(embedded.fetch("Maker/SmolLM2-Tiny")).fields
    assert fields["general.architecture"].contents() == "llama"
    assert fields["tokenizer.chat_template"].contents() == "{{ messages[-1].content }}"


def test_a_missing_shard_leaves_no_model_behind():
    folder = publish(embedded.SECOND_CHOICE, ["one.safetensors", "two.safetensors"])
    (folder / "two.safetensors").unlink()
    with pytest.raises(HomarusError, match="Cannot download"):
        embedded.fetch_default()
    assert [path.name for path in cache_folder().iterdir()] == ["download.lock"]


def test_any_other_repository_needs_a_file_named():
    with pytest.raises(HomarusError, match="Name a GGUF file"):
        embedded.fetch("Maker/Other")
