"""The pretrained vectors of `init`: matching them to the vocabulary, and appending the words that only they have."""

import hashlib
import json
from dataclasses import dataclass, replace

import numpy as np

from glovekit.errors import SettingsError
from glovekit.runtime.arrays import Array
from glovekit.text.tokenizers import Word
from glovekit.training.state import iter_row_slices
from glovekit.vectors.parameters import Parameters
from glovekit.vectors.word_vectors import WordVectors


def compute_vectors_digest(vectors: WordVectors) -> str:
    checksum = hashlib.sha256(json.dumps(vectors.words, default=str).encode())
    for chunk in iter_row_slices(len(vectors), vectors.dim):
        checksum.update(vectors.matrix[chunk].tobytes())
    return checksum.hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Pretrained:
    """Pretrained vectors, matched by word to the vocabulary that is being fitted."""

    vectors: WordVectors
    rows: Array
    """The indices in the vocabulary of the words that have a pretrained vector."""
    vector_rows: Array
    """The index in `vectors` of each of those words."""
    unmatched_vector_rows: Array
    """The indices in `vectors` of the words that are not in the vocabulary."""

    @classmethod
    def from_vectors(cls, vectors: WordVectors, words: list[Word]) -> "Pretrained":
        # A vector file stores integer keys as text. In a vocabulary of ordinary words, however, "7" is not the key 7.
        has_decimal_keys = all(isinstance(word, str) and word.removeprefix("-").isdecimal() for word in vectors.words)
        keys = [str(word) for word in words] if has_decimal_keys else words
        vector_rows = np.array([-1 if (row := vectors.lookup.find_token(key)) is None else row for key in keys])
        # A zero vector means that the word is unknown.
        rows = np.flatnonzero((vector_rows >= 0) & np.asarray(vectors.matrix.any(axis=1))[vector_rows])
        if not len(rows):
            raise SettingsError(
                f"`init` has no word in common with the counts: its first words are {vectors.words[:3]}, and theirs "
                f"are {words[:3]}. Check the language, the letter case and `tokenizer`. For a matrix, pass `words`."
            )
        key_set = set(keys)
        return cls(vectors, rows, vector_rows[rows], np.flatnonzero([word not in key_set for word in vectors.words]))

    def append_unmatched_words(self, model: WordVectors) -> WordVectors:
        """Return `model` followed by the unmatched words, with zero counts and biases, and w = c = vector / 2."""
        assert model.training is not None
        rows = self.unmatched_vector_rows
        halves, zeros = self.vectors.matrix[rows] / 2, np.zeros(len(rows), np.float32)
        pairs = zip(model.training.parameters, Parameters(halves, halves, zeros, zeros), strict=True)
        parameters = Parameters(*(np.concatenate(pair) for pair in pairs))
        del halves, pairs
        return WordVectors.from_training(
            model.words + [self.vectors.words[row] for row in rows.tolist()],
            replace(model.training, parameters=parameters),
            model.settings,
            None if model.word_counts is None else np.pad(model.word_counts, (0, len(rows))),
            model.tokenizer,
        )
