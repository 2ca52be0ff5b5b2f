"""Writes the programs that `passlab fuzz` tries. Each is a pure function of its seed."""
