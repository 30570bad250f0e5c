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
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from nafuda.base.errors import Error
from nafuda.base.home import private_folder
from nafuda.base.text import clip, digest, one_line

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_MAX_TOKENS = 128
_LAYOUT_VERSION = 2  # of `embed`'s output; notes stored in another layout are embedded again
_CHANCE_COSINE = 0.1  # what two unrelated tokens reach
_RETRY_SECONDS = 600  # so that recall is not slow on every call while the hub is out of reach

Vectors = NDArray[numpy.float32]


class Model:
    """An embedding model with its tokenizer."""

    def __init__(self, weights: Path, tokenizer_file: Path) -> None:
        # Unless told before it is imported, ONNX Runtime makes a device id and reports usage to its makers.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more gain little on one note
        options.log_severity_level = 4  # fatal errors only
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._special_tokens = len(self._tokenizer.encode("").ids)
        self.fingerprint = f"{zlib.crc32(weights.read_bytes()):08x}-{_LAYOUT_VERSION}"
        self.width = self._run("Fail now if this is some other kind of model.").shape[1]

    def embed(self, text: str) -> bytes:
        """Embed the whole text at a signed byte a dimension, followed by each token at a bit a dimension."""
        tokens = self._run(text)
        whole = tokens.mean(axis=0)
        scaled = numpy.rint(whole * 127 / (numpy.abs(whole).max() or 1)).astype(numpy.int8)
        return bytes(scaled.tobytes() + numpy.packbits(_strip_special_tokens(tokens) > 0, axis=1).tobytes())

    def embed_query(self, query: str) -> "QueryEmbedding":
        return QueryEmbedding(self._run(query))

    def can_embed(self, text: str) -> bool:
        """Return False for a script or an id that the model must spell out or skip. All such texts seem alike to it."""
        tokens = self._tokenizer.encode(text).ids
        letters = sum(map(str.isalnum, text))
        kept = sum(map(str.isalnum, self._tokenizer.decode(tokens, skip_special_tokens=True)))
        return kept >= 0.8 * letters and len(tokens) - self._special_tokens <= 0.5 * letters

    def _run(self, text: str) -> Vectors:
        """Return a vector for each token. Texts are not batched: a quantized model's result depends on the batch."""
        ids = numpy.array([self._tokenizer.encode(text).ids], numpy.int64)
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vectors: Vectors = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        return numpy.atleast_2d(vectors)


class QueryEmbedding:
    """A query's vectors, to compare with the results of `Model.embed`."""

    def __init__(self, tokens: Vectors) -> None:
        self._width = tokens.shape[1]
        self._whole = _normalize(tokens.mean(axis=0))
        self._tokens = _normalize(_strip_special_tokens(tokens))

    def similarities(self, embedded: Mapping[int, bytes]) -> dict[int, float]:
        """Return the cosine of each note, as a whole, with the query."""
        wholes = numpy.frombuffer(b"".join(each[: self._width] for each in embedded.values()), numpy.int8)
        rows = _normalize(wholes.reshape(-1, self._width).astype(numpy.float32))
        return dict(zip(embedded, numpy.einsum("ij,j->i", rows, self._whole).tolist(), strict=True))

    def token_similarities(self, embedded: bytes) -> list[float]:
        """Return, for each token of the query, its similarity to the note's nearest token.

        A note on several things is far from the query as a whole, even where one of its words is the answer.
        """
        row_bytes = (self._width + 7) // 8
        packed = numpy.frombuffer(embedded, numpy.uint8, offset=self._width).reshape(-1, row_bytes)
        signs = numpy.unpackbits(packed, axis=1, count=self._width).astype(numpy.float32) * 2 - 1
        cosines = numpy.einsum("ij,kj->ik", self._tokens, signs) / self._width**0.5
        return list((cosines.max(axis=1) - _CHANCE_COSINE).clip(min=0).tolist())


def _strip_special_tokens(tokens: Vectors) -> Vectors:
    return tokens[1:-1] if len(tokens) > 2 else tokens


def _normalize(vectors: Vectors) -> Vectors:
    lengths = numpy.sqrt(numpy.einsum("...i,...i->...", vectors, vectors)).clip(min=1e-9)
    return numpy.asarray(vectors / lengths[..., None])


@cache
def load(name: str) -> Model:
    """Load a model from a folder or the hub, or raise Error with the reason."""
    is_folder = name.startswith(("/", "~", "."))
    weights, tokenizer = _from_folder(name) if is_folder else _from_hub(name)
    try:
        return Model(weights, tokenizer)
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise Error(f"{name} is not a usable embedding model ({_summarize(error)})") from error


def _from_folder(name: str) -> tuple[Path, Path]:
    folder = Path(name).expanduser()
    if not folder.is_absolute():
        raise Error(f"recall.model must be a full path, not {name}")
    for weights in _WEIGHTS:
        if (folder / weights).is_file() and (folder / _TOKENIZER).is_file():
            return folder / weights, folder / _TOKENIZER
    raise Error(f"{name} does not hold {_TOKENIZER} and model.onnx")


def _from_hub(name: str) -> tuple[Path, Path]:
    failure = Path(private_folder("cache"), f"model-{digest(name)}.failed")
    try:
        return _download(name, offline=True)
    except Exception:  # not in the hub's cache yet
        if failure.exists() and 0 <= time.time() - failure.stat().st_mtime < _RETRY_SECONDS:
            raise Error(failure.read_text("utf-8")) from None
    try:
        return _download(name, offline=False)
    except Exception as error:  # the hub's client lets those of its HTTP library through
        reason = f"{name} could not be fetched from the model hub ({_summarize(error)})"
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


def _summarize(error: Exception) -> str:
    return clip(one_line(str(error)), 120)
