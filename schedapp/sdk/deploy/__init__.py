"""Reads definition files and the Python code that they name, for a deploy.

`evaluate`, `declarations`, `includes` and `syntax` run under the file's own interpreter, so they use only the standard
library.
"""
