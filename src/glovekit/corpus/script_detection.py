"""The auto tokenizer: detecting scripts that are written without spaces, while the corpus is streamed."""

import warnings
from typing import NamedTuple, Self

import numpy as np

from glovekit.errors import CorpusError, GlovekitWarning
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.runtime.jit import compile_kernel
from glovekit.text.token_rules import TokenRules
from glovekit.text.tokenizer_kernels import IS_HAN
from glovekit.text.vocabulary import Vocabulary

WINDOW_CHARACTERS = 1 << 18
"""The length of a detection window. Windows are aligned to the corpus, so that no buffer size affects the result."""
MAX_QUOTED_FRACTION = 0.02
"""Up to this fraction of a window may be unsegmented, as names and quotations in another language are."""

_OTHER, _HAN, _KANA, _THAI = range(4)
_MIN_UNSPACED_CODE_POINT = 0x0E00
_SCRIPTS = IS_HAN.astype(np.uint8) * _HAN
_SCRIPTS[0x3041:0x30FB] = _SCRIPTS[0x30FC:0x3100] = _SCRIPTS[0xFF66:0xFFA0] = _KANA
# Lao, Burmese and Khmer are classified with Thai.
_SCRIPTS[_MIN_UNSPACED_CODE_POINT:0x0F00] = _SCRIPTS[0x1000:0x10A0] = _SCRIPTS[0x1780:0x1800] = _THAI
_SPACE, _TAB, _LINE_FEED = b" \t\n"
# Segmented Chinese and Japanese have about two characters per word, and Thai has about four.
_MAX_WORD_LENGTH, _MAX_THAI_WORD_LENGTH = 4, 12

_MAX_LONG_WORD_FRACTION = 0.3
_MIN_JAPANESE_KANA_FRACTION = 0.1
_MAX_UNSUPPORTED_FRACTION = 0.2
_SEGMENTER_HINT = "Separate its words with spaces or, in Python, pass a segmenter as a callable: tokenizer=function."
# Frequent characters of traditional Chinese that simplified Chinese lacks. They are about 8% of traditional text.
_TRADITIONAL_CHARACTERS = frozenset("們個這為來國說時對會學與於從後發經動過開現種還進長產點實當體樣關電歡灣")
_MAX_TRADITIONAL_FRACTION = 0.03
_SAMPLED_WORD_COUNT = 5000


@compile_kernel
def _count_scripts(code_points: Array, scripts: Array, script_counts: Array) -> tuple[int, int]:
    """Write `script_counts`, and return the `candidate_count` and `unsegmented_count` of ScriptStatistics."""
    candidate_count = 0
    for index in range(len(code_points)):
        candidate_count += code_points[index] >= _MIN_UNSPACED_CODE_POINT
    if candidate_count <= MAX_QUOTED_FRACTION * len(code_points):
        return candidate_count, 0
    unsegmented_count = run_length = short_run_characters = 0
    line_has_space, run_script = False, _OTHER
    for index in range(len(code_points) + 1):
        code_point = code_points[index] if index < len(code_points) else _LINE_FEED
        script = scripts[code_point] if code_point < len(scripts) else _OTHER
        if script != _OTHER:
            script_counts[script] += 1
            run_length += 1
            run_script = script
            continue
        if run_length > (_MAX_THAI_WORD_LENGTH if run_script == _THAI else _MAX_WORD_LENGTH):
            unsegmented_count += run_length
        else:
            short_run_characters += run_length
        run_length = 0
        line_has_space |= code_point in (_SPACE, _TAB)
        if code_point == _LINE_FEED:
            unsegmented_count += 0 if line_has_space else short_run_characters
            line_has_space, short_run_characters = False, 0
    return candidate_count, unsegmented_count


class ScriptStatistics(NamedTuple):
    """The character counts of one detection window."""

    length: int
    candidate_count: int
    """An upper bound on the characters of unspaced scripts. Up to MAX_QUOTED_FRACTION, the other counts are 0."""
    unsegmented_count: int
    """The characters of unspaced scripts that are in a run longer than a word, or in a line without a space."""
    script_counts: Array

    @classmethod
    def from_text(cls, text: str) -> Self:
        code_points, script_counts = (
            np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4"),
            np.zeros(4, np.int64),
        )
        return cls(len(text), *_count_scripts(code_points, _SCRIPTS, script_counts), script_counts)


class ScriptDetector:
    """Resolves the auto tokenizer: to chinese after any window of unsegmented Chinese, and otherwise to words.

    If `rules` names another tokenizer, the detector ignores the text and returns that tokenizer.
    """

    def __init__(self, rules: TokenRules) -> None:
        self.tokenizer = rules.tokenizer
        """The tokenizer for the text so far, which is auto while the result is still open."""
        self.character_count = 0
        self._is_enabled, self._token_list_tokenizer = rules.tokenizer == "auto", rules.token_list_tokenizer
        self._window_chunks: list[str] = []
        self._unsupported_count, self._unsupported_language = 0, ""

    def add_text(self, text: str) -> None:
        """Process the next chunk of the corpus."""
        start = 0
        while self._is_enabled and start < len(text):
            chunk = text[start : start + WINDOW_CHARACTERS - self.character_count % WINDOW_CHARACTERS]
            self._window_chunks.append(chunk)
            self.character_count += len(chunk)
            start += len(chunk)
            if self.character_count % WINDOW_CHARACTERS == 0:
                self._flush_window()

    def add_window(self, window: ScriptStatistics, stop: int) -> None:
        """Process the window that ends at the character offset `stop`."""
        unspaced_count = window.script_counts.sum()
        # A short last window must have as many unsegmented characters as a full one.
        max_quoted_count = MAX_QUOTED_FRACTION * min(stop, WINDOW_CHARACTERS)
        if window.unsegmented_count <= max(_MAX_LONG_WORD_FRACTION * unspaced_count, max_quoted_count):
            return
        is_thai = window.script_counts[_THAI] > unspaced_count / 2
        if is_thai or window.script_counts[_KANA] > _MIN_JAPANESE_KANA_FRACTION * unspaced_count:
            self._unsupported_language = "Thai, Lao, Khmer or Burmese" if is_thai else "Japanese"
            self._unsupported_count += window.unsegmented_count
            if self._unsupported_count > _MAX_UNSUPPORTED_FRACTION * stop and self._can_report(window):
                raise CorpusError(
                    f"The text appears to be unsegmented {self._unsupported_language}, which no built-in tokenizer can "
                    f"split. {_SEGMENTER_HINT} If it is already segmented, use `tokenizer='words'`."
                )
        elif self.tokenizer == "auto":
            self.tokenizer = "chinese"
            progress.log_info("Using the chinese tokenizer.")

    def finish(self) -> str:
        """Process the last window, and return the tokenizer for the entire corpus."""
        self._flush_window()
        if self._unsupported_count and self._can_report(None):
            warnings.warn(
                f"About {self._unsupported_count:,} characters of the corpus are unsegmented "
                f"{self._unsupported_language}, and were not split into words. {_SEGMENTER_HINT}",
                GlovekitWarning,
                stacklevel=2,
            )
        if self.tokenizer == "auto" and self.character_count:
            self.tokenizer = "words"
            progress.log_info("Using the words tokenizer.")
        return self._token_list_tokenizer if self.tokenizer == "auto" else self.tokenizer

    def _flush_window(self) -> None:
        chunks, self._window_chunks = self._window_chunks, []
        if not all(chunk.isascii() for chunk in chunks):
            self.add_window(ScriptStatistics.from_text("".join(chunks)), self.character_count)

    def _can_report(self, window: ScriptStatistics | None) -> bool:
        """Whether an unsupported script may be reported after `window` or, for None, at the end of the text."""
        return True


def warn_if_traditional(vocabulary: Vocabulary) -> None:
    """Warn if the most frequent words of a segmented corpus are in traditional Chinese."""
    traditional_count = han_count = 0
    counts = vocabulary.counts[:_SAMPLED_WORD_COUNT].tolist()
    for word, count in zip(vocabulary.words, counts, strict=False):
        if isinstance(word, str) and "\u4e00" <= word[:1] <= "\u9fff":
            han_count += count * len(word)
            traditional_count += count * sum(character in _TRADITIONAL_CHARACTERS for character in word)
    if traditional_count > _MAX_TRADITIONAL_FRACTION * han_count:
        warnings.warn(
            "Much of the text is in traditional characters, but the segmenter's dictionary is simplified, so some "
            "words were split incorrectly. Convert the text with OpenCC first or, in Python, pass tokenizer=function.",
            GlovekitWarning,
            stacklevel=2,
        )
