"""Work that should be moving and is not: `late`, `long` and `out_of_touch`.

The overview and the alerts both ask here, so they agree. Only unfinished runs are searched, with the same few queries
however many have stalled. Times are microseconds.
"""
