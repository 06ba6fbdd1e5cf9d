"""Hand-written SQL as named functions, one module for each subject. Read `models/sql.py` before adding any."""
