"""The schema of manifest.json. Every stored key, array name and dtype is declared here.

No stored name is derived from a Python identifier, so renaming code cannot change what a saved file means.
To change the format, increment FORMAT_VERSION, add a migration, and add a sample to tests/stored.
"""

import json
import os
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from glovekit.errors import FileFormatError

MANIFEST_NAME = "manifest.json"
FORMAT_VERSION = 2

ANY_REAL_DTYPE = "a real dtype"

Kind = Literal["model", "counts", "ids", "state"]
Validator = Callable[[Any], bool]


def _is_type(*types: type) -> Validator:
    return lambda value: type(value) in types


def _is_list_of(is_item: Validator) -> Validator:
    return lambda value: type(value) is list and all(map(is_item, value))


def _is_optional(is_value: Validator) -> Validator:
    return lambda value: value is None or is_value(value)


def _is_record(required: Mapping[str, Validator], optional: Mapping[str, Validator]) -> Validator:
    return lambda value: type(value) is dict and _find_invalid_key(value, required, optional) is None


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**63


def _is_positive_count(value: Any) -> bool:
    return _is_count(value) and value > 0


def _is_phrase(value: Any) -> bool:
    return _is_list_of(_is_string)(value) and len(value) == 2


_is_string, _is_boolean, _is_number, _is_word = _is_type(str), _is_type(bool), _is_type(int, float), _is_type(str, int)

_SETTINGS: dict[str, Validator] = {
    # Encoding
    "tokenizer": _is_string,
    "tokenizer_fingerprint": _is_string,
    "lowercase_keys": _is_boolean,
    "min_count": _is_optional(_is_count),
    "max_vocab": _is_optional(_is_count),
    "tokens": _is_count,
    "vocabulary": _is_string,
    "stop_words": _is_optional(_is_list_of(_is_word)),
    "phrases": _is_optional(_is_list_of(_is_phrase)),
    # Counting
    "window": _is_optional(_is_positive_count),
    "context": _is_string,
    "weighting": _is_string,
    # Training
    "counts_digest": _is_string,
    "objective": _is_string,
    "optimiser": _is_string,
    "dim": _is_positive_count,
    "epochs": _is_type(int),
    "x_max": _is_number,
    "alpha": _is_number,
    "learning_rate": _is_number,
    "seed": _is_type(int),
    "tolerance": _is_optional(_is_number),
    "visit_weight": _is_number,
    "bias_step": _is_number,
    "independence": _is_number,
    "start_length": _is_number,
    "negative_dims": _is_count,
    "all_pairs_weight": _is_number,
    "weight_decay": _is_number,
    "whitening": _is_optional(_is_number),
    "init_digest": _is_optional(_is_string),
    "anchor": _is_number,
    "keep_pretrained": _is_boolean,
    "subwords": _is_boolean,
    "subword_strength": _is_number,
    "min_ngram_length": _is_positive_count,
    "max_ngram_length": _is_positive_count,
    "prior_weight": _is_number,
    "device": _is_string,
    "partitions": _is_optional(_is_positive_count),
}
"""Each key of `settings` is optional, and other keys are preserved."""

IMPLIED_SETTINGS: dict[str, Any] = {
    "start_length": 0.15,
    "negative_dims": None,
    "all_pairs_weight": 0.0,
    "weight_decay": 0.0,
    "whitening": None,
    "init_digest": None,
    "anchor": 0.0,
    "keep_pretrained": False,
    "subwords": False,
    "subword_strength": None,
    "min_ngram_length": None,
    "max_ngram_length": None,
    "prior_weight": 0.0,
    "device": "cpu",
    "partitions": None,
}
"""The value of each training setting whose key is absent. These belong to the format, and are not defaults."""

_is_settings = _is_record({}, _SETTINGS)
# Users can build a model with settings of their own, so only the keys that queries rely on are constrained.
_is_model_settings = _is_record(
    {}, {key: _is_optional(_SETTINGS[key]) for key in ("tokenizer", "stop_words", "phrases")}
)
_CHECKPOINT_FIELDS = {"makes": _is_string, "overwrites": _is_boolean, "job": _is_settings}


class FileSchema(NamedTuple):
    dtype: str | None
    """The dtype of a .npy array, or None for a JSON list of words."""
    ndim: int = 1
    required: bool = True


class Schema(NamedTuple):
    required_fields: Mapping[str, Validator]
    optional_fields: Mapping[str, Validator]
    files: Mapping[str, FileSchema]


SCHEMAS: dict[Kind, Schema] = {
    "model": Schema(
        {"words": _is_count, "dim": _is_count, "settings": _is_model_settings},
        {
            "loss": _is_number,
            "losses": _is_list_of(_is_number),
            "ngrams": _is_record(
                {
                    "rows": _is_count,
                    "min_length": _is_positive_count,
                    "max_length": _is_positive_count,
                    "norm": _is_optional(lambda value: _is_number(value) and value > 0),
                },
                {},
            ),
        },
        {
            "words": FileSchema(None),
            "matrix": FileSchema("<f4", 2),
            "word_counts": FileSchema(ANY_REAL_DTYPE, required=False),
            "word_frequencies": FileSchema("<f8", required=False),
            "word_vectors": FileSchema("<f4", 2, required=False),
            "context_vectors": FileSchema("<f4", 2, required=False),
            "word_biases": FileSchema("<f4", required=False),
            "context_biases": FileSchema("<f4", required=False),
            "ngram_vectors": FileSchema("<f4", 2, required=False),
            "ngram_hashes": FileSchema("<u4", required=False),
        },
    ),
    "counts": Schema(
        {
            "words": _is_positive_count,
            "cells": _is_positive_count,
            "symmetric": _is_boolean,
            "scale": _is_positive_count,
            "settings": _is_settings,
        },
        _CHECKPOINT_FIELDS,
        {
            "words": FileSchema(None),
            "word_counts": FileSchema("<i8"),
            "row_starts": FileSchema("<i8"),
            "columns": FileSchema("<i4"),
            "values": FileSchema("<f4"),
            "row_sums": FileSchema("<f8"),
            "column_sums": FileSchema("<f8"),
            "large_starts": FileSchema("<i8"),
            "large_cells": FileSchema("<i8"),
            "large_sums": FileSchema("<i8"),
        },
    ),
    "ids": Schema(
        {**_CHECKPOINT_FIELDS, "settings": _is_record({"tokens": _is_count}, _SETTINGS)},
        {},
        {"words": FileSchema(None), "word_counts": FileSchema("<i8"), "ids": FileSchema("<i4")},
    ),
    "state": Schema(
        {
            **_CHECKPOINT_FIELDS,
            "losses": _is_list_of(_is_number),
            "decay": _is_record({"start": _is_number, "end": _is_positive_count, "level": _is_number}, {}),
        },
        {},
        {"words": FileSchema("<f4"), "contexts": FileSchema("<f4"), "ngram_vectors": FileSchema("<f4", required=False)},
    ),
}


@dataclass(frozen=True)
class Manifest:
    """A validated manifest. Indexing gives the fields that `SCHEMAS[kind]` declares."""

    kind: Kind
    fields: Mapping[str, Any]
    files: Mapping[str, str]
    """The file name of each array or list."""
    checksums: Mapping[str, str] = field(default_factory=dict)
    """The CRC-32 of each file, in hexadecimal. Empty for a directory of format version 1."""

    def __getitem__(self, key: str) -> Any:
        return self.fields[key]

    def to_bytes(self) -> bytes:
        """Serialize in the current format version. Raise ValueError if the result could not be read back."""
        header = {"format": "glovekit", "version": FORMAT_VERSION, "kind": self.kind}
        content = json.loads(encode_json({**header, **self.fields, "files": self.files, "checksums": self.checksums}))
        _validate(content)
        return encode_json({**content, "manifest_checksum": _compute_manifest_checksum(content)}, indent=2) + b"\n"


def find_differing_keys(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    """Return the keys in which two `settings` disagree."""
    keys = {**first, **second}
    # Format version 1 identifies a tokenizer function by its name alone.
    if not ("tokenizer_fingerprint" in first and "tokenizer_fingerprint" in second):
        keys.pop("tokenizer_fingerprint", None)
    return [key for key in keys if first.get(key) != second.get(key)]


def encode_json(content: object, indent: int | None = None) -> bytes:
    """Serialize to UTF-8. Raise ValueError for a number that is not finite."""
    # backslashreplace writes a lone surrogate as the JSON escape that reads back as itself.
    return json.dumps(content, ensure_ascii=False, indent=indent, allow_nan=False).encode("utf-8", "backslashreplace")


def format_checksum(crc32: int) -> str:
    return f"{crc32:08x}"


def create_damage_error(path: Path, cause: object) -> FileFormatError:
    return FileFormatError(f"{path} is damaged ({cause}). Copy it or create it again.")


def read_raw_manifest(directory: Path) -> dict[str, Any] | None:
    """Return the unvalidated content of the manifest, or None unless it identifies `directory` as glovekit's."""
    # os.path returns False where Path raises, as on an overlong name.
    if not os.path.isfile(directory / MANIFEST_NAME):  # noqa: PTH113
        return None
    try:
        content = json.loads((directory / MANIFEST_NAME).read_bytes())
    except (FileNotFoundError, ValueError, RecursionError):
        return None
    return content if isinstance(content, dict) and content.get("format") == "glovekit" else None


def is_artifact(path: Path) -> bool:
    """Return whether `path` is a directory that glovekit wrote."""
    return read_raw_manifest(path) is not None


def load_manifest(directory: Path) -> Manifest:
    """Read, migrate and validate the manifest of `directory`."""
    content = read_raw_manifest(directory)
    if content is None:
        raise FileFormatError(
            f"{directory} is not a directory that glovekit wrote, or is damaged: it has no valid {MANIFEST_NAME}."
        )
    version = content.get("version")
    if _is_count(version) and content["version"] > FORMAT_VERSION:
        raise FileFormatError(
            f"{directory} has format version {version}, so it was written by a newer glovekit. Upgrade to open it."
        )
    try:
        if not _is_positive_count(version):
            raise ValueError("'version' is missing or invalid")
        if version == 1:
            content = _migrate_version_1(content)
        elif content.pop("manifest_checksum", None) != _compute_manifest_checksum(content):
            raise ValueError("its content does not match manifest_checksum")
        return _validate(content)
    except ValueError as error:
        raise create_damage_error(directory / MANIFEST_NAME, error) from None


def _migrate_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has the same fields and files, without checksums. Its pmi checkpoints sample the all-pairs term."""
    if "checksums" in content:
        raise ValueError("format version 1 has no checksums")
    if _is_record({"draws": _is_count, "draw_weight": _is_number}, {})(job := content.get("job", {})):
        job["all_pairs_weight"] = job.pop("draws") * job.pop("draw_weight")
    return {**content, "checksums": {}}


def _compute_manifest_checksum(content: Mapping[str, Any]) -> str:
    """Hash a canonical form, so that a tool which converts line endings does not invalidate the manifest."""
    return format_checksum(zlib.crc32(json.dumps(content, sort_keys=True).encode()))


def _validate(content: Mapping[str, Any]) -> Manifest:
    kind = content.get("kind")
    if not _is_string(kind) or kind not in SCHEMAS:
        raise ValueError(f"the kind {kind!r:.40} is unknown")
    schema = SCHEMAS[kind]
    required_files = {name: _is_file_name for name, file in schema.files.items() if file.required}
    required = {
        **schema.required_fields,
        "files": _is_record(required_files, dict.fromkeys(schema.files, _is_file_name)),
        "checksums": _is_record({}, dict.fromkeys(schema.files, _is_string)),
    }
    if (key := _find_invalid_key(content, required, schema.optional_fields)) is not None:
        raise ValueError(f"{key!r} is missing or invalid")
    files, checksums = content["files"], content["checksums"]
    if not files.keys() <= schema.files.keys() or (content["version"] > 1 and checksums.keys() != files.keys()):
        raise ValueError("'files' has an unknown entry, or one without a checksum")
    fields = {key: content[key] for key in {**schema.required_fields, **schema.optional_fields} if key in content}
    return Manifest(kind, fields, files, checksums)


def _is_file_name(value: Any) -> bool:
    return _is_string(value) and value == Path(value).name and value.isprintable()


def _find_invalid_key(
    record: Mapping[str, Any], required: Mapping[str, Validator], optional: Mapping[str, Validator]
) -> str | None:
    for key, is_valid in {**optional, **required}.items():
        if not (is_valid(record[key]) if key in record else key not in required):
            return key
    return None
