"""The file formats that definitions are read from and written to."""
