"""A sentence-embedding model in ONNX form, from the model hub or a folder. It needs the `semantic` extra."""

import os
import time
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import huggingface_hub as hub
import numpy
from huggingface_hub.constants import HF_HUB_ETAG_TIMEOUT
from huggingface_hub.errors import EntryNotFoundError
from tokenizers import Tokenizer, Truncation

from nafuda.base.errors import Error
from nafuda.base.home import private_folder
from nafuda.base.text import clip, digest, one_line

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_LONGEST = 128  # tokens
_SCALE = 127  # vectors are kept as one signed byte a dimension
_RETRY_AFTER = 600  # seconds, so that recall is not slow on every call while the hub is out of reach


class Model:
    def __init__(self, weights: Path, tokenizer_file: Path) -> None:
        # Unless told before it is imported, ONNX Runtime makes a device id and reports usage to its makers.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_LONGEST)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more gain little on one note
        options.log_severity_level = 4  # fatal errors only
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._frame = len(self._tokenizer.encode("").ids)
        self.fingerprint = f"{zlib.crc32(weights.read_bytes()):08x}"
        self.embed("Fail now if this is some other kind of model.")

    def embed(self, text: str) -> bytes:
        """One text at a time: in a batch, a quantized model's result depends on the other texts."""
        ids = numpy.array([self._tokenizer.encode(text).ids], numpy.int64)
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        output = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        vector = output.mean(axis=0) if output.ndim == 2 else output
        return bytes(
            numpy.rint(vector * _SCALE / (numpy.abs(vector).max() or 1)).astype(numpy.int8).tobytes()
        )

    def knows(self, text: str) -> bool:
        """False for a script or an id that the model must spell out or skip. All such texts seem alike to it."""
        tokens = self._tokenizer.encode(text).ids
        letters = sum(character.isalnum() for character in text)
        kept = sum(
            character.isalnum() for character in self._tokenizer.decode(tokens, skip_special_tokens=True)
        )
        return kept >= 0.8 * letters and len(tokens) - self._frame <= 0.5 * letters


def similarities(query: bytes, vectors: Mapping[int, bytes]) -> dict[int, float]:
    """The cosine of each vector with the query's."""
    rows = numpy.frombuffer(b"".join([query, *vectors.values()]), numpy.int8).reshape(-1, len(query))
    matrix = rows.astype(numpy.float32)
    lengths = numpy.sqrt(numpy.einsum("ij,ij->i", matrix, matrix)).clip(min=1)
    cosines = numpy.einsum("ij,j->i", matrix[1:], matrix[0]) / (lengths[1:] * lengths[0])
    return dict(zip(vectors, cosines.tolist(), strict=True))


@cache
def load(name: str) -> Model:
    """Raises Error, with the reason, if the model cannot be had."""
    is_folder = name.startswith(("/", "~", "."))
    weights, tokenizer = _in_folder(name) if is_folder else _on_hub(name)
    try:
        return Model(weights, tokenizer)
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise Error(f"{name} is not a usable embedding model ({_brief(error)})") from error


def _in_folder(name: str) -> tuple[Path, Path]:
    folder = Path(name).expanduser()
    if not folder.is_absolute():
        raise Error(f"recall.model must be a full path, not {name}")
    for weights in _WEIGHTS:
        if (folder / weights).is_file() and (folder / _TOKENIZER).is_file():
            return folder / weights, folder / _TOKENIZER
    raise Error(f"{name} does not hold {_TOKENIZER} and model.onnx")


def _on_hub(name: str) -> tuple[Path, Path]:
    failure = Path(private_folder("cache"), f"model-{digest(name)}.failed")
    try:
        return _download(name, offline=True)
    except Exception:  # not in the hub's cache yet
        if failure.exists() and 0 <= time.time() - failure.stat().st_mtime < _RETRY_AFTER:
            raise Error(failure.read_text("utf-8")) from None
    try:
        return _download(name, offline=False)
    except Exception as error:  # the hub's client lets those of its HTTP library through
        reason = f"{name} could not be fetched from the model hub ({_brief(error)})"
        failure.write_text(reason, "utf-8")
        raise Error(reason) from error


def _download(name: str, *, offline: bool) -> tuple[Path, Path]:
    if not offline:
        # A download would spend half a minute on retries before it said that the hub is out of reach.
        hub.get_hf_file_metadata(hub.hf_hub_url(name, _TOKENIZER), timeout=HF_HUB_ETAG_TIMEOUT)
    tokenizer = Path(hub.hf_hub_download(name, _TOKENIZER, local_files_only=offline))
    for weights in _WEIGHTS:
        try:
            return Path(hub.hf_hub_download(name, weights, local_files_only=offline)), tokenizer
        except EntryNotFoundError:
            continue
    raise Error("it has no ONNX file")


def _brief(error: Exception) -> str:
    return clip(one_line(str(error)), 120)
