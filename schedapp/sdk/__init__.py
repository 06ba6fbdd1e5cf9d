"""What job code imports. It needs only the standard library of Python 3.9.

`deploy`, `definition_files` and `file_origin` are for a deploy instead, and use schedapp's own packages.
"""
