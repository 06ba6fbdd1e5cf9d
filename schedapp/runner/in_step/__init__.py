"""The process that a Python, HTTP or connector step runs in.

It runs under the step's own interpreter, so these modules use only the standard library of Python 3.9, and import as
little of that as they can.
"""
