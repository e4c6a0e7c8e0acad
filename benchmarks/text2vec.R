# Train vectors with text2vec, following its GloVe vignette, with the settings of Stanford's demo.
#
#     Rscript benchmarks/text2vec.R CORPUS OUTPUT DIM THREADS SEED

library(text2vec)

arguments <- setNames(as.list(commandArgs(trailingOnly = TRUE)), c("corpus", "output", "dim", "threads", "seed"))
threads <- as.integer(arguments$threads)
set.seed(as.integer(arguments$seed))

tokens <- itoken(space_tokenizer(readLines(arguments$corpus, encoding = "UTF-8", warn = FALSE)), progressbar = FALSE)
vocabulary <- prune_vocabulary(create_vocabulary(tokens), term_count_min = 5L)
# Pruned tokens keep their positions in the context windows, so text2vec finds a few percent fewer nonzero entries
# than the other systems.
counts <- create_tcm(tokens, vocab_vectorizer(vocabulary), skip_grams_window = 15L, weights = 1 / seq_len(15L))

# The learning rate stays at its default of 0.15, which its manual advises against changing.
model <- GlobalVectors$new(rank = as.integer(arguments$dim), x_max = 10)
word_vectors <- model$fit_transform(counts, n_iter = 15L, n_threads = threads)
vectors <- word_vectors + t(model$components)

data.table::fwrite(
  data.table::as.data.table(vectors, keep.rownames = TRUE), arguments$output,
  sep = " ", quote = FALSE, col.names = FALSE, nThread = threads
)
