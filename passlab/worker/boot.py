"""Starts a worker under any Python: `python boot.py FD SCRATCH`.

It loads passlab by path, so that the parent's other packages stay out of this interpreter's sight.
"""

import importlib.util
import os
import sys

if __name__ == "__main__":
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry or ".") != os.path.realpath(here)]
    spec = importlib.util.spec_from_file_location("passlab", os.path.join(os.path.dirname(here), "__init__.py"))
    assert spec and spec.loader
    sys.modules["passlab"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["passlab"])

    from passlab.worker.server import start

    start(int(sys.argv[1]), sys.argv[2])
