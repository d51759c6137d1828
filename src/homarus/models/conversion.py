"""SmolLM2 checkpoints to GGUF. Their makers publish safetensors; llama.cpp reads GGUF."""

import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (registers bfloat16 with numpy)
import numpy as np
from safetensors import safe_open

from homarus.errors import HomarusError
from homarus.models.downloads import download

QUANTISATION = gguf.GGMLQuantizationType.Q8_0


def convert(repository: str, target: Path) -> None:
    def load(name: str) -> Any:
        return json.loads(download(repository, name).read_bytes())

    config = load("config.json")
    if "smollm2" not in repository.lower():
        raise HomarusError(f"Name a GGUF file, as in local:{repository}/FILE.gguf.")
    checkpoint = download(repository, "model.safetensors")
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama", use_temp_file=True)
    _describe_network(writer, config)
    _describe_tokenizer(writer, config, load("tokenizer.json"))
    writer.add_chat_template(load("tokenizer_config.json")["chat_template"])
    _add_tensors(writer, config, checkpoint)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(target)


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
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]
) -> None:
    vocabulary = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(vocabulary)
    for token in tokenizer["added_tokens"]:
        kinds[token["id"]] = gguf.TokenType.CONTROL
    merges = [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([vocabulary[number] for number in range(len(vocabulary))])
    writer.add_token_types(kinds)
    writer.add_token_merges(merges)
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def _add_tensors(writer: gguf.GGUFWriter, config: dict[str, Any], checkpoint: Path) -> None:
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    # Rotary embeddings pair row i with row i + half in the checkpoint, and neighbours in GGUF.
    paired = np.arange(head_size).reshape(2, -1).T.ravel()
    with safe_open(checkpoint, "numpy") as tensors:
        for key in tensors.offset_keys():
            tensor = tensors.get_tensor(key).astype(np.float32)
            if key.endswith(("q_proj.weight", "k_proj.weight")):
                tensor = tensor.reshape(-1, head_size, tensor.shape[1])[:, paired].reshape(
                    tensor.shape
                )
            name = f"{names[key.removesuffix('.weight')]}.weight"
            if tensor.ndim == 1:
                writer.add_tensor(name, tensor)
            else:
                writer.add_tensor(name, gguf.quantize(tensor, QUANTISATION), raw_dtype=QUANTISATION)
