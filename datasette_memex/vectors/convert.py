"""Turns a Sentence Transformers model of the BERT family into an int8 CTranslate2 encoder."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import safetensors
from ctranslate2.specs import common_spec, transformer_spec
from numpy.typing import NDArray

from ..errors import Unavailable
from .model import known_prefixes

WEIGHTS = "model.safetensors"
REQUIRED_FILES = ("config.json", "tokenizer.json", WEIGHTS)
DESCRIPTIONS = (
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
)

_ARCHITECTURES = ("bert", "roberta", "xlm-roberta")
_ACTIVATIONS = {"gelu": "GELU", "gelu_new": "GELUTanh", "gelu_pytorch_tanh": "GELUTanh", "relu": "RELU"}
_MODULES = ("Transformer", "Pooling", "Normalize")

Tensor = Callable[[str], NDArray[np.float32]]


class Layout(msgspec.Struct, frozen=True):
    """What running a model takes, besides its weights."""

    dimensions: int
    pooling: Literal["mean", "cls"]
    positions: int
    trained_tokens: int
    lower_case: bool
    query_prefix: str
    passage_prefix: str


def read_layout(folder: Path, name: str) -> Layout:
    """Raises `Unavailable` for a model that would not give the vectors that its authors meant."""
    try:
        config = _read(folder, "config.json")
        modules, pooling, limits, usage = (_read(folder, file) for file in DESCRIPTIONS)
        _check_architecture(config, modules)
        positions = config["max_position_embeddings"] - _first_position(config)
        prompts = usage.get("prompts") or {}
        declared = prompts.get("query") or "", prompts.get("passage") or prompts.get("document") or ""
        return Layout(
            config["hidden_size"],
            _pooling(pooling),
            positions,
            limits.get("max_seq_length") or positions,
            bool(limits.get("do_lower_case")),
            *(declared if any(declared) else known_prefixes(name)),
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Unavailable("vectors.unsupported", name=name, cause=error) from error


def _read(folder: Path, file: str) -> Any:
    return json.loads((folder / file).read_bytes()) if (folder / file).exists() else {}


def _check_architecture(config: dict[str, Any], modules: list[dict[str, str]]) -> None:
    if config.get("model_type") not in _ARCHITECTURES:
        raise ValueError(f"its type is {config.get('model_type')}")
    if config.get("position_embedding_type", "absolute") != "absolute":
        raise ValueError(f"its positions are {config['position_embedding_type']}")
    if config["hidden_act"] not in _ACTIVATIONS:
        raise ValueError(f"its activation is {config['hidden_act']}")
    for module in modules:
        if not module["type"].endswith(_MODULES):
            raise ValueError(f"it has a {module['type']} step")


def _pooling(config: dict[str, Any]) -> Literal["mean", "cls"]:
    flags = [
        key.removeprefix("pooling_mode_") for key, on in config.items() if on is True and "_mode_" in key
    ]
    mode = config.get("pooling_mode") or "+".join(flags) or "mean"
    if mode in ("mean", "mean_tokens"):
        return "mean"
    if mode in ("cls", "cls_token"):
        return "cls"
    raise ValueError(f"its pooling is {mode}")


def _first_position(config: dict[str, Any]) -> int:
    """RoBERTa counts positions from after its padding token."""
    return 0 if config["model_type"] == "bert" else int(config.get("pad_token_id", 1)) + 1


def convert(source: Path, target: Path) -> None:
    """Write the encoder and its tokenizer into the folder `target`."""
    try:
        spec = _encoder_spec(_read(source, "config.json"), _tensors(source / WEIGHTS))
        spec.validate()
        spec.optimize(quantization="int8")
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise Unavailable("vectors.bad_weights", path=source / WEIGHTS, cause=error) from error
    spec.save(str(target))
    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")


def _tensors(path: Path) -> Tensor:
    # Read as bytes, since NumPy has no bfloat16.
    stored = {
        name.removeprefix("bert.").removeprefix("roberta."): tensor
        for name, tensor in safetensors.deserialize(path.read_bytes())  # type: ignore[no-untyped-call]
    }

    def take(name: str) -> NDArray[np.float32]:
        older_name = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
        tensor = stored.pop(name if name in stored else older_name)
        if tensor["dtype"] == "BF16":
            values = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
        else:
            values = np.frombuffer(tensor["data"], {"F32": "<f4", "F16": "<f2"}[tensor["dtype"]])
        return values.astype(np.float32, copy=False).reshape(tensor["shape"])

    return take


def _encoder_spec(config: dict[str, Any], take: Tensor) -> Any:
    encoder = transformer_spec.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=common_spec.Activation[_ACTIVATIONS[config["hidden_act"]]],
        layernorm_embedding=True,
    )
    encoder.scale_embeddings = False
    words = encoder.embeddings[0].weight = take("embeddings.word_embeddings.weight")
    # Every token is of the first type, so that type's embedding can be added to the positions' once.
    encoder.position_encodings.encodings = (
        take("embeddings.position_embeddings.weight")[_first_position(config) :]
        + take("embeddings.token_type_embeddings.weight")[0]
    )
    _fill_norm(encoder.layernorm_embedding, take, "embeddings")
    for number, layer in enumerate(encoder.layer):
        name = f"encoder.layer.{number}"
        projections = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        _fill_linear(layer.self_attention.linear[0], take, *projections)
        _fill_linear(layer.self_attention.linear[1], take, f"{name}.attention.output.dense")
        _fill_norm(layer.self_attention.layer_norm, take, f"{name}.attention.output")
        _fill_linear(layer.ffn.linear_0, take, f"{name}.intermediate.dense")
        _fill_linear(layer.ffn.linear_1, take, f"{name}.output.dense")
        _fill_norm(layer.ffn.layer_norm, take, f"{name}.output")
    spec = transformer_spec.TransformerEncoderModelSpec(encoder)
    spec.config.layer_norm_epsilon = config.get("layer_norm_eps", 1e-12)
    # The encoder is given token ids, so only the vocabulary's size matters.
    spec.config.unk_token = "0"
    spec.register_vocabulary([str(token) for token in range(len(words))])
    return spec


def _fill_linear(spec: Any, take: Tensor, *names: str) -> None:
    spec.weight = np.concatenate([take(f"{name}.weight") for name in names])
    spec.bias = np.concatenate([take(f"{name}.bias") for name in names])


def _fill_norm(spec: Any, take: Tensor, name: str) -> None:
    spec.gamma, spec.beta = take(f"{name}.LayerNorm.weight"), take(f"{name}.LayerNorm.bias")
