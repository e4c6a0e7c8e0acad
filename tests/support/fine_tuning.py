"""A three-word corpus, and pretrained vectors for two of its words and for one other word."""

import numpy as np

import glovekit as gk

DOCUMENTS = ["a b c a c b b c", "c a b b a"] * 5
AB_VECTORS = np.array([[0.5, -1, 0, 0.25], [1, 0.5, -0.5, 0]], np.float32)
PRETRAINED = gk.WordVectors(["b", "other", "a"], np.array([AB_VECTORS[1], [3, 3, 3, 3], AB_VECTORS[0]]))
