"""Validating the text options."""

import pytest

import glovekit as gk
from glovekit.errors import CorpusError, MissingFileError, SettingsError


@pytest.mark.parametrize(
    ("options", "error_type", "cause"),
    [
        ({"stop_words": "klingon"}, MissingFileError, "stop_words.* must name a file"),
        ({"stop_words": ["a", "b"]}, CorpusError, "Every word"),
        ({"stop_words": 3}, SettingsError, "`stop_words` must be"),
        ({"vocabulary": []}, SettingsError, "empty"),
        ({"vocabulary": ["x"]}, CorpusError, "No word of the vocabulary"),
        ({"vocabulary": ["a", 1.5]}, SettingsError, "string or an integer"),
        ({"vocabulary": ["a", "b"], "max_vocab": 1}, SettingsError, "`max_vocab=1` does not prune"),
        ({"phrases": "yes"}, SettingsError, "`phrases` must be"),
        ({"phrases": True, "phrase_threshold": 10}, SettingsError, "at most 1"),
        ({"phrase_threshold": 0.7}, SettingsError, "`phrases=True`"),
        ({"column": "text", "document": "file"}, SettingsError, "each row"),
    ],
)
def test_invalid_text_option_raises_with_cause(options, error_type, cause):
    with pytest.raises(error_type, match=cause):
        gk.count(["a b"], **options)


@pytest.mark.parametrize("options", [{"tokenizer": "whitespace"}, {"stop_words": ["a"]}, {"phrases": True}])
def test_option_that_conflicts_with_a_vocabulary_raises_settings_error(options):
    with pytest.raises(SettingsError, match="was created with"):
        gk.count(["a b"], vocabulary=gk.vocab(["a b"]), **options)
