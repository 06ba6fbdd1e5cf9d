"""Lets any interpreter import the worker's schedapp, and nothing else of the worker's environment.

This folder holds only this file, so putting it on `sys.path` hides none of the job's own packages.
"""

import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader


def _replace_this_module() -> None:
    package = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))  # noqa: PTH120 (pathlib is slow to import)
    loader = SourceFileLoader("schedapp", f"{package}/__init__.py")
    module = sys.modules["schedapp"] = type(sys)("schedapp")
    spec = ModuleSpec("schedapp", loader, origin=loader.path)
    spec.submodule_search_locations = [package]
    vars(module).update(
        __spec__=spec, __loader__=loader, __file__=loader.path, __path__=[package], __package__="schedapp"
    )
    loader.exec_module(module)


_replace_this_module()
