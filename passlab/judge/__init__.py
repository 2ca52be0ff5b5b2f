"""From a cell to its result. Every status is given in this package, and no sentence is: `report/` words the facts.

Read `ladder` first. Its rungs, and the statuses that each can give:

    compiling    rejected, compiler_failure, timeout, out_of_resources, or ok so far; `culprit` finds the line,
                 `mistakes` knows the user's own errors in late stages, and `launching` what a GPU refuses
    passes       wrong_result or gpu_fault, by the reference evaluator, with the pass; agreement needs good `inputs`
    device.runs  wrong_result or gpu_fault, by running; `device.blame` says whose fault it is
    front_ends   wrong_result, where releases give one kernel different meanings

`sweep` takes all the cells of a subject up the ladder. `restating` holds the few cases in which a result changes later.
"""
