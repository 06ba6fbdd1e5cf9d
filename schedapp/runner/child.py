"""Starts a warm child. It is run by path, and is short because Python compiles such a script at every start."""

import os
import sys

if __name__ == "__main__":
    here = os.path.dirname(__file__)
    # This folder's modules would hide the job's. The bridge offers schedapp alone, to any interpreter.
    sys.path[:] = [f"{here}/bridge", *(entry for entry in sys.path if entry != here)]
    from schedapp.runner.warm import main

    main()
