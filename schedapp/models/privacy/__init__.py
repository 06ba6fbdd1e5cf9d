"""Keeps a team's private text from outsiders, where it is loaded, so that no page or route has to remember to.

`tables.py` says what is private, `outlines.py` what is left of a definition, and `reader.py` applies both.
"""
