"""From what the user hands over to launches and cells.

`load` makes a `Subject` of a file. Opening a subject for one release and architecture gives a `Session`, which knows
its launches and can compile them. `axes` holds the loop over releases and architectures. Each kind of subject has a
module of its own: `script` and `ir_file`.
"""
