"""Runs every form of tests/ptx_forms on this machine's Hopper, and stores the answers that the tests expect."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from ptx_forms import all_forms
from ptx_forms.hopper import answers_on_gpu, store

if __name__ == "__main__":
    forms = all_forms()
    store(dict(zip(forms, answers_on_gpu(forms))))
