"""One module for each command or group. Each has an `app`, and leaves slow imports to its functions."""
