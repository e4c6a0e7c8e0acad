"""Dividing a corpus into splits of about equal size, each of which consists of complete documents."""

import math
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from glovekit.config import TextSettings
from glovekit.corpus.format_detection import detect_format
from glovekit.corpus.generated_files import detect_generated_file
from glovekit.corpus.readers.stream import CorpusStream
from glovekit.corpus.source import CorpusSource
from glovekit.distributed.cluster import Cluster
from glovekit.distributed.tasks import raise_if_canceled
from glovekit.distributed.validation import require_visible_path
from glovekit.errors import CorpusError
from glovekit.io.input_files import InputFile
from glovekit.io.streams import READ_BYTES, translate_read_errors
from glovekit.runtime import progress
from glovekit.runtime.budget import Workspace
from glovekit.text.token_rules import TokenRules

SPLIT_BYTES = 1 << 29
"""Each split tokenizes the frequent words again, which favors large splits. Retrying a lost one favors small splits."""

# These encodings have state that spans lines, or a byte-order mark that is valid only at the start of a file.
_STATEFUL_ENCODINGS = ("iso2022", "hz", "utf-7", "utf-8-sig", "unicode-escape", "idna", "punycode")
_MIN_IMBALANCE_REPORT_BYTES = 10_000_000


class FileRange(NamedTuple):
    """A file of `size` bytes or, with `span`, a byte range of complete lines in it."""

    path: Path
    size: int
    span: tuple[int, int] | None = None

    @property
    def length(self) -> int:
        return self.span[1] - self.span[0] if self.span else self.size

    def open_file(self) -> InputFile:
        require_visible_path(self.path, str(self.path), size=self.size)
        return InputFile(self.path, self.span)


Split = list[FileRange]


def require_files(source: CorpusSource) -> None:
    """Raise CorpusError unless `source` consists of regular files."""
    if not source.files:
        raise CorpusError(
            "Workers read the corpus themselves, so on a cluster it must be files: a path, a pattern or a list of "
            "Paths. Write the documents to shared storage, one per line, or omit `cluster`."
        )
    if stream := next((file for file in source.files if file.size is None), None):
        raise CorpusError(f"Workers cannot read {stream.name}. Save it on shared storage, or omit `cluster`.")


def open_split(settings: TextSettings, rules: TokenRules, split: Split) -> CorpusSource:
    return CorpusSource([file_range.open_file() for file_range in split], settings, rules)


def plan_splits(source: CorpusSource, settings: TextSettings, cluster: Cluster) -> list[Split]:
    """Return the splits in corpus order. If the files can be divided, each worker gets equally many."""
    files = [FileRange(file.path.absolute(), file.size or 0) for file in source.files]
    total_bytes, worker_count = max(sum(file.size for file in files), 1), len(cluster.get_workers())
    split_bytes = total_bytes / (worker_count * math.ceil(total_bytes / worker_count / SPLIT_BYTES))
    file_starts = np.cumsum([0, *(file.size for file in files)]).tolist()
    # Only the files that contain a multiple of split_bytes are divided.
    calls = {
        index: (files[index], [round(multiple * split_bytes) - start for multiple in multiples])
        for index, (start, stop) in enumerate(pairwise(file_starts))
        if (multiples := range(int(start // split_bytes) + 1, math.ceil(stop / split_bytes - 1e-9)))
    }
    divided_files = dict(zip(calls, cluster.map(partial(_split_file, settings), list(calls.values())), strict=True))
    splits: dict[int, Split] = {}
    offset = 0
    for index, file in enumerate(files):
        for file_range in divided_files.get(index, [file]):
            midpoint = min(offset + file_range.length / 2, total_bytes - 1)
            splits.setdefault(int(midpoint // split_bytes), []).append(file_range)
            offset += file_range.length
    if len(splits) < worker_count and total_bytes > _MIN_IMBALANCE_REPORT_BYTES:
        progress.log_info(
            f"Only {len(splits)} of {worker_count} workers can read, because a compressed file, a table or a single "
            "line cannot be split. Divide the corpus into more files."
        )
    return list(splits.values())


def _split_file(settings: TextSettings, _: Workspace, file_range: FileRange, offsets: list[int]) -> list[FileRange]:
    """Divide a file at the first line start from each of `offsets`, if its format allows that."""
    if not _is_splittable(file_range.open_file(), settings):
        return [file_range]
    starts = [0]
    with translate_read_errors(str(file_range.path)), file_range.path.open("rb") as file:
        for offset in offsets:
            if offset > starts[-1]:
                file.seek(offset - 1)
                while (line := file.readline(READ_BYTES)) and not line.endswith(b"\n"):
                    raise_if_canceled()
                starts.append(file.tell())
    return [file_range._replace(span=span) for span in pairwise(sorted({*starts, file_range.size}))]


def _is_splittable(file: InputFile, settings: TextSettings) -> bool:
    """Whether `file` is uncompressed plain text in which each line feed byte ends a document."""
    encoding = settings.encoding
    if settings.document != "line" or "\n".encode(encoding) != b"\n" or encoding.startswith(_STATEFUL_ENCODINGS):
        return False
    for name, binary_file in file.iter_streams():
        stream = CorpusStream(name, binary_file, settings)
        return (
            file.is_uncompressed(binary_file) and not detect_generated_file(stream) and detect_format(stream) == "text"
        )
    return False
