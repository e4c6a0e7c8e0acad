"""The driver of distributed encoding, and its two map tasks: tokenizing a split, and writing its ranks."""

from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from glovekit.config import TextSettings
from glovekit.corpus.encoded import DROPPED, EncodedCorpus
from glovekit.corpus.encoder import LocalTokenizedCorpus
from glovekit.corpus.source import CorpusSource, ReadSummary, report_summaries
from glovekit.corpus.vocabulary_selection import select_vocabulary
from glovekit.distributed.cluster import Cluster
from glovekit.distributed.encoding.script_detection import SplitScriptDetector, detect_tokenizer
from glovekit.distributed.encoding.splits import Split, open_split, plan_splits
from glovekit.distributed.encoding.tokenized_corpus import DistributedTokenizedCorpus
from glovekit.distributed.encoding.tokenized_split import SharedWords, TokenizedSplit
from glovekit.distributed.scratch import ScratchDirectory
from glovekit.distributed.shared_array import SharedArray, remove_arrays
from glovekit.io.spill import CHUNK_LENGTH
from glovekit.runtime.budget import Workspace
from glovekit.text.token_rules import TokenRules
from glovekit.text.token_table import LINE_END


def encode_corpus(
    source: CorpusSource, settings: TextSettings, workspace: Workspace, cluster: Cluster
) -> EncodedCorpus:
    """Encode `source` on `cluster`. The ids of the result are ranks, in one file on shared storage."""
    # These two options may name files that only the driver can read, and `source.rules` holds their words.
    worker_settings = replace(settings, vocabulary=None, stop_words=None)
    splits = plan_splits(source, worker_settings, cluster)
    corpus = _tokenize_splits(splits, worker_settings, source.rules, cluster)
    selection = select_vocabulary(corpus, source.rules, settings, workspace)

    words = SharedWords.from_table(selection.interner, selection.ids, cluster.scratch)
    # The appended rank is that of every word outside the vocabulary.
    ranks = cluster.scratch.store(np.append(selection.ranks, np.int32(DROPPED)))
    offsets = [0, *accumulate(len(split.ids) for split in corpus.splits)]
    ids = SharedArray.from_spill_array(cluster.scratch.allocate_array(np.int32, offsets[-1]))
    calls = [(split, ids.slice(offsets[index], offsets[index + 1])) for index, split in enumerate(corpus.splits)]
    cluster.map(partial(_write_ranks, words, ranks), calls)
    remove_arrays(split.ids for split in corpus.splits)
    return EncodedCorpus.from_ranked(selection.vocabulary, selection.settings, ids)


class _SplitResult(NamedTuple):
    split: TokenizedSplit
    detector: SplitScriptDetector
    summary: ReadSummary


def _tokenize_splits(
    splits: list[Split], settings: TextSettings, rules: TokenRules, cluster: Cluster
) -> DistributedTokenizedCorpus:
    results = _read_splits(splits, settings, rules, cluster)
    report_summaries([result.summary for result in results], require_file=True)
    detectors = [result.detector for result in results]
    tokenizer = detect_tokenizer(splits, detectors, settings, rules, cluster)
    # A split is tokenized again if its own text selected another tokenizer than the entire corpus did.
    stale_indices = [
        index
        for index, detector in enumerate(detectors)
        if detector.character_count and detector.tokenizer != tokenizer
    ]
    if stale_indices:
        remove_arrays(results[index].split.ids for index in stale_indices)
        stale_splits, rules = [splits[index] for index in stale_indices], replace(rules, tokenizer=tokenizer)
        for index, result in zip(stale_indices, _read_splits(stale_splits, settings, rules, cluster), strict=True):
            results[index] = result
    return DistributedTokenizedCorpus(tokenizer, [result.split for result in results], cluster)


def _read_splits(
    splits: list[Split], settings: TextSettings, rules: TokenRules, cluster: Cluster
) -> list[_SplitResult]:
    sizes = [sum(file_range.length for file_range in split) for split in splits]
    read_split = partial(_read_split, settings, rules, cluster.scratch)
    return cluster.map_with_progress("Reading", "bytes", sizes, read_split, list(enumerate(splits)))


def _read_split(
    settings: TextSettings, rules: TokenRules, scratch: ScratchDirectory, workspace: Workspace, index: int, split: Split
) -> _SplitResult:
    source, detector = open_split(settings, rules, split), SplitScriptDetector(rules, is_first_split=index == 0)
    corpus = LocalTokenizedCorpus(source, settings, workspace, partial(scratch.create_array, np.int32))
    with corpus.translate_table_errors():
        corpus.tokenize(detector)
    ids = SharedArray.from_spill_array(corpus.ids)
    return _SplitResult(TokenizedSplit.from_ids(ids, corpus.interner, corpus.counts, scratch), detector, source.summary)


def _write_ranks(
    words: SharedWords, ranks: SharedArray, _: Workspace, split: TokenizedSplit, output: SharedArray
) -> None:
    """Fill `output` with the ranks of `split`, and pad it with one LINE_END for each id that is removed."""
    length = output.fill(0, split.remap_chunks(ranks.read_all()[words.find_indices(split.words)]), sync=False)
    padding = np.full(CHUNK_LENGTH, LINE_END, np.int32)
    # This write is synced, because the file can become a checkpoint through a hard link.
    output.fill(length, (padding[: len(output) - start] for start in range(length, len(output), CHUNK_LENGTH)))
