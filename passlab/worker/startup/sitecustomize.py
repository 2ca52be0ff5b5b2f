"""Run by each Python that a script or `passlab exec` starts, since this folder is on its PYTHONPATH.

Like `boot.py` it loads passlab by path. It then gives way to the `sitecustomize` that it hides, if there is one.
"""

import importlib.machinery
import importlib.util
import os
import sys


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    if hidden := importlib.machinery.PathFinder.find_spec("sitecustomize"):
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(hidden)
        assert hidden.loader
        hidden.loader.exec_module(module)
    folder = os.environ.get("PASSLAB_STARTUP", "")
    if sys.version_info < (3, 10) or not os.path.isdir(folder):
        return
    spec = importlib.util.spec_from_file_location("passlab", os.path.normpath(os.path.join(here, "../../__init__.py")))
    assert spec and spec.loader
    sys.modules["passlab"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["passlab"])
    importlib.import_module("passlab.worker.startup.joining").prepare(folder)


if __name__ == "sitecustomize":
    _start()
