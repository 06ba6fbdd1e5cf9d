"""What job code imports. Apart from `deploy`, it needs only the standard library of Python 3.9."""
