"""Vector file formats, read and written as plain word lists and arrays.

`registry.FORMATS` lists them. To add one, write a module with its functions, and add an entry to that table.
"""
