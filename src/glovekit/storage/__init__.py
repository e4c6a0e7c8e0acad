"""Artifacts: directories with a checksummed JSON manifest, a JSON word list and .npy arrays."""

from glovekit.storage.manifest import is_artifact
from glovekit.storage.reader import ArtifactReader
from glovekit.storage.writer import ArtifactWriter, allocate_array_file

__all__ = ["ArtifactReader", "ArtifactWriter", "allocate_array_file", "is_artifact"]
