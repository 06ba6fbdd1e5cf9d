"""The dashboard's forms, apart from the definition editor's."""
