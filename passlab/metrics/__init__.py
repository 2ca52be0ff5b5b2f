"""Figures that bear on a kernel's speed, read from what the compiler made; and how two sets of them differ."""
