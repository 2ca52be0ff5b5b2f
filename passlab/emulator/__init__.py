"""Executes PTX for sm_80 and sm_90, in NumPy. It is written from the ISA, and knows nothing of Triton's layouts.

Many clusters run at once, as a *batch*; without clusters, a cluster is one block. A value is an array with a row for
each cluster and a column for each of its threads. Either axis has length 1 where the value does not vary along it,
which is why addresses in shared memory, and their race checks, cost the same for one block as for a hundred.

    program       links a module, and decodes each instruction into a step when it is first reached
    instructions  what the steps do
    scheduler     runs *strands*: threads that are at the same instruction
    memory        finds and checks each access; `shadow` and `order` notice those that nothing orders
    launch        runs a grid, batch by batch
    hazards       runs the blocks with such accesses in other orders, to see whether the result changes
"""
