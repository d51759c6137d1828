"""SmolLM checkpoints to GGUF. Their makers publish safetensors; llama.cpp reads GGUF."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (registers bfloat16 with numpy)
import numpy as np
from gguf import GGMLQuantizationType as Kind
from numpy.typing import NDArray
from safetensors import safe_open

from homarus.errors import HomarusError, log
from homarus.language import say
from homarus.models.downloads import download

QUANTISATION = Kind.Q8_0
"""Q4_0 is hardly quicker at reading a prompt, and makes SmolLM3 garble its tool calls."""
ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Family:
    architecture: gguf.MODEL_ARCH
    pre_tokenizer: str
    sharded: bool = False
    template: Path | None = None
    """Replaces the checkpoint's own chat template."""


FAMILIES = {
    "smollm2": Family(gguf.MODEL_ARCH.LLAMA, "smollm"),
    "smollm3": Family(
        gguf.MODEL_ARCH.SMOLLM3,
        "llama-bpe",
        sharded=True,
        template=Path(__file__).with_name("smollm3.jinja"),
    ),
}


@dataclass(frozen=True)
class _Tensor:
    shard: Path
    key: str
    shape: tuple[int, ...]
    kind: Kind


def convert(repository: str, target: Path) -> None:
    """`target` appears whole or not at all. Only one tensor is in memory at a time."""

    def load(name: str) -> Any:
        return json.loads(download(repository, name).read_bytes())

    family = next((FAMILIES[name] for name in FAMILIES if name in repository.lower()), None)
    if family is None:
        raise HomarusError("Name a GGUF file, as in local:{}/FILE.gguf.", repository)
    config, tokenizer = load("config.json"), load("tokenizer.json")
    if family.template:
        template = family.template.read_text(encoding="utf-8")
    else:
        template = load("tokenizer_config.json")["chat_template"]
    filenames = ["model.safetensors"]
    if family.sharded:
        filenames = sorted(set(load("model.safetensors.index.json")["weight_map"].values()))
    shards = [download(repository, filename) for filename in filenames]
    log.warning(say("Converting {} for llama.cpp, once.", repository))
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, gguf.MODEL_ARCH_NAMES[family.architecture])
    try:
        _describe_network(writer, config)
        _describe_tokenizer(writer, family, config, tokenizer)
        writer.add_chat_template(template)
        _write(writer, family, config, _tensors(shards))
        writer.close()
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    for key, add in {
        "num_hidden_layers": writer.add_block_count,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "max_position_embeddings": writer.add_context_length,
    }.items():
        add(config[key])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, family: Family, config: dict[str, Any], tokenizer: dict[str, Any]
) -> None:
    vocabulary = {
        number: (token, gguf.TokenType.NORMAL)
        for token, number in tokenizer["model"]["vocab"].items()
    }
    for added in tokenizer["added_tokens"]:
        # llama.cpp leaves control tokens out of a reply, and <tool_call> has to stay in it.
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        vocabulary[added["id"]] = (added["content"], kind)
    in_order = [vocabulary[number] for number in range(len(vocabulary))]
    merges = [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list([token for token, _ in in_order])
    writer.add_token_types([kind for _, kind in in_order])
    writer.add_token_merges(merges)
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def _tensors(shards: Sequence[Path]) -> list[_Tensor]:
    found = []
    for shard in shards:
        with safe_open(shard, "numpy") as checkpoint:
            for key in checkpoint.offset_keys():
                shape = tuple(checkpoint.get_slice(key).get_shape())
                kind = Kind.F32 if len(shape) == 1 else QUANTISATION
                found.append(_Tensor(shard, key, shape, kind))
    return found


def _write(
    writer: gguf.GGUFWriter, family: Family, config: dict[str, Any], tensors: Sequence[_Tensor]
) -> None:
    names = gguf.TensorNameMap(family.architecture, config["num_hidden_layers"])
    for tensor in tensors:
        name = f"{names[tensor.key.removesuffix('.weight')]}.weight"
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, tensor.kind))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, tensor.kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for tensor in tensors:
        writer.write_tensor_data(_quantised(tensor, head_size))


def _quantised(tensor: _Tensor, head_size: int) -> NDArray[Any]:
    # Opened for each tensor, because what has been read of a mapped file stays resident.
    with safe_open(tensor.shard, "numpy") as checkpoint:
        rows = checkpoint.get_tensor(tensor.key)
    if tensor.key.endswith(("q_proj.weight", "k_proj.weight")):
        # Rotary embeddings pair row i with row i + half in the checkpoint, and neighbours in GGUF.
        paired = np.arange(head_size).reshape(2, -1).T.ravel()
        rows = rows.reshape(-1, head_size, rows.shape[1])[:, paired].reshape(rows.shape)
    batches = (rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE))
    return np.concatenate([gguf.quantize(b.astype(np.float32), tensor.kind) for b in batches])
