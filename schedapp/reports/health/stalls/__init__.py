"""Work that should be moving and is not: `late`, `long` and `out_of_touch`.

Pages, alerts and metrics all ask here, so they agree. The number of queries does not depend on how much has stalled.
"""
