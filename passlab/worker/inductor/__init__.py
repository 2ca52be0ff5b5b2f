"""torch.compile with no GPU.

Autograd cannot trace fake CUDA tensors in a CPU build of torch. So Dynamo and AOTAutograd trace on the CPU, and their
graph is moved to CUDA for Inductor alone. The code that Inductor writes then runs on the pretended GPU like any script.
"""
