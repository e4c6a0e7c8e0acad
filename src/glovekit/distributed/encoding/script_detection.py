"""Script detection over the splits of a corpus.

Detection windows are aligned to the start of the corpus, so their offsets in a split are unknown until every split has
been read. Each worker therefore records where unspaced scripts may occur, and only those windows are read again.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from glovekit.config import TextSettings
from glovekit.corpus.script_detection import MAX_QUOTED_FRACTION, WINDOW_CHARACTERS, ScriptDetector, ScriptStatistics
from glovekit.distributed.cluster import Cluster
from glovekit.distributed.encoding.splits import Split, open_split
from glovekit.distributed.tasks import raise_if_canceled
from glovekit.runtime.budget import Workspace
from glovekit.text.token_rules import TokenRules


class SplitScriptDetector(ScriptDetector):
    """Predicts the tokenizer from one split, and records its windows for `detect_tokenizer`."""

    def __init__(self, rules: TokenRules, *, is_first_split: bool) -> None:
        super().__init__(rules)
        self._is_first_split = is_first_split
        self.candidate_ranges: list[tuple[int, int, int]] = []
        """The start, stop and `candidate_count` of each window of the split that is not ASCII."""

    def add_window(self, window: ScriptStatistics, stop: int) -> None:
        self.candidate_ranges.append((stop - window.length, stop, window.candidate_count))
        super().add_window(window, stop)

    def _can_report(self, window: ScriptStatistics | None) -> bool:
        # Only the full windows of the first split are also windows of the corpus.
        return self._is_first_split and window is not None and window.length == WINDOW_CHARACTERS


def detect_tokenizer(
    splits: list[Split],
    split_detectors: Sequence[SplitScriptDetector],
    settings: TextSettings,
    rules: TokenRules,
    cluster: Cluster,
) -> str:
    """Give a ScriptDetector every window of the corpus that can affect its result, and return that result."""
    split_starts = np.cumsum([0, *(detector.character_count for detector in split_detectors)])
    character_count = int(split_starts[-1])
    starts = np.arange(0, character_count, WINDOW_CHARACTERS)
    # An upper bound for each window of the corpus, from the windows of the splits that overlap it.
    candidate_counts = np.zeros(len(starts), np.int64)
    for offset, split_detector in zip(split_starts.tolist(), split_detectors, strict=False):
        for start, stop, count in split_detector.candidate_ranges:
            candidate_counts[(offset + start) // WINDOW_CHARACTERS : (offset + stop - 1) // WINDOW_CHARACTERS + 1] += (
                count
            )
    starts = starts[candidate_counts > MAX_QUOTED_FRACTION * np.minimum(character_count - starts, WINDOW_CHARACTERS)]

    # A task measures the windows that start in one split. The last of them may extend into the following splits.
    split_indices = np.searchsorted(split_starts, starts, side="right") - 1
    calls = []
    for index in np.unique(split_indices).tolist():
        task_starts = starts[split_indices == index]
        stop_index = np.searchsorted(split_starts, task_starts[-1] + WINDOW_CHARACTERS)
        calls.append((splits[index:stop_index], (task_starts - split_starts[index]).tolist()))
    windows = [window for result in cluster.map(partial(_measure_windows, settings, rules), calls) for window in result]

    detector = ScriptDetector(rules)
    detector.character_count = character_count
    for start, window in zip(starts.tolist(), windows, strict=True):
        detector.add_window(window, start + window.length)
    return detector.finish()


def _measure_windows(
    settings: TextSettings, rules: TokenRules, _: Workspace, splits: list[Split], starts: list[int]
) -> list[ScriptStatistics]:
    blocks = (block for split in splits for block in open_split(settings, rules, split).iter_blocks())
    texts = (block for block in blocks if isinstance(block, str))
    return list(map(ScriptStatistics.from_text, _slice_windows(texts, starts)))


def _slice_windows(texts: Iterator[str], starts: list[int]) -> Iterator[str]:
    """Yield the window at each of the ascending character offsets `starts`."""
    buffer, buffer_stop = "", 0
    for start in starts:
        while buffer_stop < start + WINDOW_CHARACTERS and (text := next(texts, None)) is not None:
            raise_if_canceled()
            buffer, buffer_stop = (buffer if buffer_stop > start else "") + text, buffer_stop + len(text)
        buffer = buffer[len(buffer) - (buffer_stop - start) :]
        yield buffer[:WINDOW_CHARACTERS]
