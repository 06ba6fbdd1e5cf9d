"""What job code imports, which needs only the standard library of Python 3.9, and what deploy reads it with.

Only the latter (`loading`, `bundling`, `definition_files` and `file_origin`) need the packages that schedapp installs.
"""
