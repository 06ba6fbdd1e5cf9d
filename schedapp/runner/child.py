"""Starts Python for a step. It is run by path, and is short because Python compiles such a script at every start.

Its argument is the descriptor of a step's channel. With none it is a fork server, whose children each get one. With
`--django` it is a fork server that first sets up the project which the other arguments describe. `--celery` also
loads that project's Celery app.
"""

import os
import sys

if __name__ == "__main__":
    here = os.path.dirname(__file__)
    # This folder's modules would hide the job's. The bridge offers schedapp alone, to any interpreter.
    sys.path[:] = [f"{here}/bridge", *(entry for entry in sys.path if entry != here)]
    from schedapp.runner.in_step.fork_server import serve_forks
    from schedapp.runner.in_step.process import StepProcess, flush_streams
    from schedapp.runner.in_step.quick_exit import QuickExit

    process = StepProcess()
    if sys.argv[1:2] in (["--django"], ["--celery"]):
        process.set_up_for_forks(sys.argv[2:], for_celery=sys.argv[1] == "--celery")
        process.serve(serve_forks())
    elif sys.argv[1:]:
        process.serve(int(sys.argv.pop()))
    else:
        quick_exit, channel = QuickExit(flush_streams), serve_forks()
        quick_exit.after(lambda: process.serve(channel))
