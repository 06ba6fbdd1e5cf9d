"""Other schedulers' files as definitions. No Django, so importing needs no server or database."""
