"""How a Python that passlab did not start itself comes to have the GPU that is not there."""
