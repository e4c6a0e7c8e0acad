"""Byte streams and files: strict decompression, atomic output, and arrays that spill to disk."""
