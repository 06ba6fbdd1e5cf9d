"""When runs that depend on each other will start and end.

`chain` reads what is known, and `simulation` plays it forward. Every other module only puts a question to those two.
"""
