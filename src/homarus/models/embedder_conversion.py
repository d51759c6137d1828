"""From a BERT sentence model's safetensors to an int8 ONNX graph, without torch.

The graph takes the word vectors of one text. Their table stays outside it, on disk.
"""

import json
import math
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from homarus.errors import HomarusError
from homarus.models.downloads import download

WORDS = "embeddings.word_embeddings.weight"
ROWS_AT_ONCE = 8192
_TYPES = {"F32": np.float32, "F16": np.float16}


def convert(name: str, target: Path) -> None:
    """`name` is a folder, or a repository on the hub. `target` appears whole or not at all."""
    source = Path(name).expanduser()
    if name.startswith(("/", "~", ".")) and not source.is_dir():
        raise HomarusError("recall.embedder names {}, which is not a folder.", name)

    def fetch(filename: str) -> Path:
        return source / filename if source.is_dir() else download(name, filename)

    partial = target.with_name(f"{target.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        config, pooling, tokenizer = (
            json.loads(fetch(filename).read_bytes())
            for filename in ("config.json", "1_Pooling/config.json", "tokenizer_config.json")
        )
        if (config["model_type"], config["hidden_act"]) != ("bert", "gelu"):
            raise ValueError(f"it is of the type {config['model_type']}")
        vocabulary = "sentencepiece.bpe.model" if config["vocab_size"] > 250_000 else "vocab.txt"
        weights = _Weights(fetch("model.safetensors"))
        partial.mkdir(parents=True)
        shutil.copyfile(fetch(vocabulary), partial / vocabulary)
        with (partial / "words.f16").open("wb") as table:
            for start in range(0, config["vocab_size"], ROWS_AT_ONCE):
                table.write(weights.read(WORDS, start, ROWS_AT_ONCE).astype(np.float16).tobytes())
        onnx.save(_Graph(weights, config).build(), partial / "model.onnx")
        described = {
            "dimensions": config["hidden_size"],
            "first_token_only": pooling["pooling_mode_cls_token"],
            "lower_case": tokenizer.get("do_lower_case", True),
        }
        (partial / "embedder.json").write_text(json.dumps(described))
        partial.rename(target)
    except (KeyError, ValueError) as error:
        raise HomarusError("{} is not a BERT sentence model ({}).", name, error) from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


class _Weights:
    """Reads tensors piece by piece: mapping the file would make all of it resident."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            self._tensors = json.loads(file.read(min(size, 2**24)))
        self._start = 8 + size

    def read(self, name: str, first_row: int = 0, rows: int = 2**31) -> NDArray[np.float32]:
        tensor = self._tensors[name]
        kind, (length, *rest) = np.dtype(_TYPES[tensor["dtype"]]), tensor["shape"]
        width = math.prod(rest)
        offset = self._start + tensor["data_offsets"][0] + first_row * width * kind.itemsize
        values = np.fromfile(self._path, kind, min(rows, length - first_row) * width, offset=offset)
        return values.reshape(-1, *rest).astype(np.float32)


class _Graph:
    def __init__(self, weights: _Weights, config: dict[str, Any]) -> None:
        self.weights, self.config = weights, config
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def build(self) -> onnx.ModelProto:
        read, zero = self.weights.read, np.array([0])
        places = read("embeddings.position_embeddings.weight")
        places += read("embeddings.token_type_embeddings.weight")[0]
        used = self.node("Slice", places, zero, self.node("Shape", "words", end=1), zero)
        states = self.normalized("embeddings", "words", used)
        for layer in range(self.config["num_hidden_layers"]):
            states = self.layer(f"encoder.layer.{layer}", states)
        shape = ["tokens", self.config["hidden_size"]]
        ends = [
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
            for name in ("words", states)
        ]
        graph = helper.make_graph(self.nodes, "embedder", ends[0], ends[1], self.constants)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=9)

    def layer(self, name: str, states: str) -> str:
        heads, size = self.config["num_attention_heads"], self.config["hidden_size"]

        def by_head(part: str, order: list[int]) -> str:
            projected = self.linear(f"{name}.attention.self.{part}", states)
            split = self.node("Reshape", projected, np.array([-1, heads, size // heads]))
            return self.node("Transpose", split, perm=order)

        scores = self.node("MatMul", by_head("query", [1, 0, 2]), by_head("key", [1, 2, 0]))
        scaled = self.node("Mul", scores, np.array((size // heads) ** -0.5, np.float32))
        mixed = self.node("MatMul", self.node("Softmax", scaled), by_head("value", [1, 0, 2]))
        by_token = self.node("Transpose", mixed, perm=[1, 0, 2])
        joined = self.node("Reshape", by_token, np.array([-1, size]))
        attended = self.linear(f"{name}.attention.output.dense", joined)
        states = self.normalized(f"{name}.attention.output", states, attended)
        wide = self.node("Gelu", self.linear(f"{name}.intermediate.dense", states))
        return self.normalized(f"{name}.output", states, self.linear(f"{name}.output.dense", wide))

    def linear(self, name: str, states: str) -> str:
        weight = self.weights.read(f"{name}.weight")
        # Seven bits: with eight, sums overflow on processors that have AVX2 but not VNNI.
        scale = np.maximum(np.abs(weight).max(axis=1), 1e-9) / 64
        whole = np.round(weight.T / scale).astype(np.int8)
        inputs = (states, whole, scale, "", self.weights.read(f"{name}.bias"))
        return self.node("DynamicQuantizeMatMul", *inputs, domain="com.microsoft")

    def normalized(self, name: str, states: str, added: str) -> str:
        gain, bias = (self.weights.read(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        total, epsilon = self.node("Add", states, added), self.config["layer_norm_eps"]
        return self.node("LayerNormalization", total, gain, bias, epsilon=epsilon)

    def node(self, operation: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Add a step and return the name of its result. An array among the inputs is a constant."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        result = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, names, [result], **attributes))
        return result
