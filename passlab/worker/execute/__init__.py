"""Inside each process under `passlab exec`. Triton compiles as it always does, and the parent runs the PTX."""
