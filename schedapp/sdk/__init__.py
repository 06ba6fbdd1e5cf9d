"""What job code imports. Apart from `loading` and `bundling`, it needs only the standard library of Python 3.8."""
