"""Converting counts and saved directories to values that can be compared."""


def get_entries_by_word(counts):
    entries = counts.to_scipy().tocoo()
    words = counts.words
    return {(words[i], words[j]): x for i, j, x in zip(entries.row, entries.col, entries.data, strict=True)}


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}
