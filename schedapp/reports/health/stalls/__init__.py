"""Work that should be moving and is not: runs that are late, too long or out of touch.

Pages, alerts and metrics all ask here, so they agree. The number of queries does not depend on how much has stalled.
"""
