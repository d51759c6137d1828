import json
import re

import numpy as np
import pytest
from safetensors.numpy import save_file

from homarus.store import clock
from homarus.store.messages import Message
from homarus.store.names import new_id
from homarus.store.transcripts import Transcript

MEANINGS = ["dog beagle puppy 狗", "tea oolong 茶", "flight plane", "piano music"]


@pytest.fixture
def say(workspace):
    """Store one turn of a conversation, and return its ID."""

    def say(text, reply="", session="chat", time=None, **fields):
        turn, time = new_id("t"), time or clock.timestamp()
        answers = [Message("assistant", reply, turn, time)] if reply else []
        Transcript(workspace, session).append(Message("user", text, turn, time, **fields), *answers)
        return turn

    return say


@pytest.fixture
def sent(homarus, home, model):
    """The recalled lines that a message is sent with, when no fact is pinned."""
    for pinned in ("user", "memory"):
        home.config.set("context", pinned, 0)

    def sent(message, budget=500, *, labels=False):
        home.config.set("context", "recall", budget)
        newest = homarus.json("context", message)["messages"][-1]["content"]
        lines = re.findall(r"(?m)^(- \[.*?\] (?:\w+: )?(.*))$", newest)
        return [line if labels else text for line, text in lines]

    return sent


@pytest.fixture
def write(workspace):
    def write(name, text):
        path = workspace.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def own_embedder(home, tmp_path):
    """Configures a BERT with no layers, for which each line of MEANINGS is one direction."""
    size, folder = 64, tmp_path / "my-embedder"
    directions = np.random.default_rng(1).normal(size=(len(MEANINGS), size))
    words = dict.fromkeys(["[UNK]", "[CLS]", "[SEP]"], np.zeros(size))
    words |= {word: directions[n] for n, line in enumerate(MEANINGS) for word in line.split()}
    tensors = {
        "word_embeddings.weight": np.array(list(words.values())),
        "position_embeddings.weight": np.zeros((128, size)),
        "token_type_embeddings.weight": np.zeros((2, size)),
        "LayerNorm.weight": np.ones(size),
        "LayerNorm.bias": np.zeros(size),
    }
    (folder / "1_Pooling").mkdir(parents=True)
    save_file(
        {f"embeddings.{name}": values.astype(np.float32) for name, values in tensors.items()},
        folder / "model.safetensors",
    )
    sizes = {"vocab_size": len(words), "hidden_size": size, "num_hidden_layers": 0}
    config = {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12} | sizes
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": false}')
    (folder / "tokenizer_config.json").write_text("{}")
    (folder / "vocab.txt").write_text("\n".join(words))
    home.config.set("recall", "embedder", str(folder))
    return folder
