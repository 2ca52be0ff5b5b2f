"""Hopper's answers: getting them, and keeping them for machines that have no GPU."""

import functools
import multiprocessing
import os
from pathlib import Path

import numpy as np

from passlab.worker.gpu.driver import CudaDriver
from ptx_forms.form import FAULT

ANSWERS = Path(__file__).parent.parent / "data" / "hopper_answers.npz"
_IN_ONE_PROCESS = 64


def _until_a_fault(forms):
    driver, answers = CudaDriver(), []
    for form in forms:
        answers.append(form.on_gpu(driver))
        if answers[-1] == FAULT:
            break
    return answers


def answers_on_gpu(forms):
    """A fault poisons its process, so the forms after it go to a new one."""
    sound = [each for each in forms if not each.faults]
    waiting = [sound[at : at + _IN_ONE_PROCESS] for at in range(0, len(sound), _IN_ONE_PROCESS)]
    waiting += [[each] for each in forms if each.faults]
    answers = {}
    with multiprocessing.get_context("spawn").Pool(len(os.sched_getaffinity(0)), maxtasksperchild=1) as pool:
        while waiting:
            for group, found in zip(waiting, pool.map(_until_a_fault, waiting, chunksize=1)):
                answers.update(zip(group, found))
            waiting = [rest for group in waiting if (rest := [each for each in group if each not in answers])]
    return [answers[each] for each in forms]


def store(answers):
    summaries = [form.summary(answer) for form, answer in answers.items()]
    names, ends = "\n".join(form.name for form in answers), np.cumsum([len(each) for each in summaries])
    np.savez_compressed(
        ANSWERS, names=names.encode(), ends=ends, summaries=np.frombuffer(b"".join(summaries), np.uint8)
    )


@functools.cache
def stored():
    with np.load(ANSWERS) as file:
        summaries = np.split(file["summaries"], file["ends"][:-1])
        return dict(zip(file["names"].item().decode().split("\n"), (each.tobytes() for each in summaries)))
