"""GloVe word vectors, from raw text to vectors that you can query, evaluate and deploy."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi are imported on first use, so that --help and queries do not import Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
