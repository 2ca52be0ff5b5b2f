"""Reads PTX text. It knows the grammar, and nothing of what an instruction does."""
