"""Encoding a corpus on Dask workers, to exactly the vocabulary and ids of the local encoder.

1. Split: `splits` divides the files into splits of complete documents.
2. Map: the local encoder tokenizes each split, with ids of its own (`tokenized_split`).
3. Reduce: `script_detection` and `tokenized_corpus` combine the statistics of the splits, from which the driver
   selects the tokenizer, the phrases and the vocabulary with the local encoder's functions.
4. Map: the ids of each split are converted to ranks, in one shared file.
"""
