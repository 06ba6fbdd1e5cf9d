"""What job code imports, which needs only the standard library of Python 3.9, and what deploy reads it with.

Only `loading`, `bundling` and `definition_files` use our other packages.
"""
