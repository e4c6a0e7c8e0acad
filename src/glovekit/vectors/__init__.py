"""Word vectors: the WordVectors class, word lookup, similarity search and file formats.

The matrix of a trained model is w + c, the paper's W + W~, which `WordVectors.from_training` computes.
"""
