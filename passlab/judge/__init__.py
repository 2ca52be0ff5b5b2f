"""From a cell to its result. Every status is given in this package, and no sentence is: `report/` words the facts.

Read `ladder` first. Its rungs, and the statuses that each can give:

    compiling    rejected, compiler_failure, timeout, out_of_resources, or ok so far; `culprit` finds the line
    passes       wrong_result, by the reference evaluator, with the pass that changes the result
    device.runs  wrong_result or gpu_fault, by running; `device.blame` says whose fault it is

`sweep` takes all the cells of a subject up the ladder. `restating` holds the few cases in which a result changes later.
"""
