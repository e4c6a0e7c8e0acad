"""Converting vectors and counts to other tools' formats."""

import warnings
from pathlib import Path

from glovekit.cooccurrence.counts import Counts
from glovekit.errors import GlovekitWarning
from glovekit.io.atomic import check_companion_file, check_not_input, check_output_paths, create_files
from glovekit.io.paths import PathLike, as_path
from glovekit.io.streams import strip_compression_suffix
from glovekit.storage import ArtifactWriter
from glovekit.vectors.formats.destination import Destination
from glovekit.vectors.formats.registry import NATIVE_FORMAT, VectorFormat, choose_format
from glovekit.vectors.loading import Model, Words, load_counts, load_vectors, should_load_as_counts

_COUNT_FORMATS = [VectorFormat("stanford", ".bin"), NATIVE_FORMAT]


def export(
    source: Model | Counts,
    path: PathLike,
    format: str | None = None,
    *,
    overwrite: bool = False,
    limit: int | None = None,
    words: Words | None = None,
    encoding: str = "utf-8",
    vocabulary: PathLike | None = None,
    replace_spaces: str | None = None,
) -> list[Path]:
    """Write word vectors or co-occurrence counts in another format.

    Parameters
    ----------
    source : WordVectors, Counts or path
        The data, or any path that `load` opens.
    path : path
        The file to create. Append .gz, .bz2, .xz or .zst to compress any format but npz and glovekit.
    format : str, optional
        For vectors: glove (.txt), word2vec (.vec), word2vec-binary (.bin), npz (.npz), projector (.tsv) or fasttext
        (a binary model with the n-grams, which must be named). For counts: stanford (.bin). For either: glovekit (a
        directory, with no extension). By default the extension of `path` selects it.
    overwrite : bool, default=False
        Replace an existing output.
    limit : int, optional
        Export only this many leading rows of the vectors.
    words : iterable or path, optional
        Export only the vectors of these words: a list, or a file with one word per line.
    encoding : str, default="utf-8"
        The character encoding of `source`. The output is always UTF-8.
    vocabulary : path, optional
        The vocabulary file, if `source` is a file of Stanford's records. By default the vocab.txt beside it.
    replace_spaces : str, optional
        The replacement for whitespace inside a word, such as "_", in formats where whitespace is a separator.

    Returns
    -------
    list of Path
        The paths written. The projector and stanford formats have two.

    Raises
    ------
    SettingsError
        If an option is invalid, or the format cannot store a word.
    OutputError
        If `path` exists or cannot be written.
    MissingFileError, FileFormatError
        If `source` does not exist or cannot be loaded.

    Examples
    --------
    >>> import glovekit as gk
    >>> gk.WordVectors(["frog", "toad"], [[1, 0], [0, 1]]).save("model")
    >>> [path] = gk.export("model", "vectors.vec", limit=1)
    >>> path.read_text().splitlines()
    ['1 2', 'frog 1.0 0.0']
    """
    path = as_path(path)
    is_counts = should_load_as_counts(source, limit=limit, words=words, vocabulary=vocabulary)
    output_format = choose_format(path, format, _COUNT_FORMATS, "counts") if is_counts else choose_format(path, format)
    # Each branch validates the output before it reads the source, which can take long.
    if output_format is NATIVE_FORMAT:
        with ArtifactWriter(path, "counts" if is_counts else "model", overwrite=overwrite) as writer:
            loaded = (
                load_counts(source, vocabulary=vocabulary, encoding=encoding, create_array=writer.create_spill_array)
                if is_counts
                else load_vectors(source, limit=limit, words=words, encoding=encoding)
            )
            loaded.write(writer)
        return [path]
    if not output_format.is_directory:
        check_output_paths(path, overwrite=overwrite)
    check_not_input(path, words, "the word list")
    check_not_input(path, vocabulary, "the vocabulary of the records")
    if is_counts:
        counts = load_counts(source, vocabulary=vocabulary, encoding=encoding)
        return _write_stanford(Destination(path, overwrite, replace_spaces), counts)
    vectors = load_vectors(source, limit=limit, words=words, encoding=encoding)
    return vectors.export(path, output_format.name, overwrite=overwrite, replace_spaces=replace_spaces)


def _write_stanford(destination: Destination, counts: Counts) -> list[Path]:
    """Write the record file and the vocabulary file of the Stanford tools."""
    from glovekit.cooccurrence import stanford

    words = ["<raw_unk>" if word == "<unk>" else word for word in counts.words]
    vocabulary_bytes = stanford.format_vocabulary(counts, destination.encode_words(words, stanford.SEPARATORS))
    paths = [destination.path, stanford.get_vocabulary_path(strip_compression_suffix(destination.path))]
    check_companion_file(paths[0], paths[1], vocabulary_bytes, lambda: stanford.is_record_export(*paths))
    with create_files(*paths, overwrite=destination.overwrite) as (records_file, vocabulary_file):
        vocabulary_file.write(vocabulary_bytes)
        stanford.write_records(counts, records_file)
    if "<unk>" in counts.words:
        message = "The Stanford tools reserve the word <unk>, so it was written as <raw_unk>."
        warnings.warn(message, GlovekitWarning, stacklevel=3)
    return paths
