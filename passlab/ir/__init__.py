"""The one parser and printer of MLIR's generic form, and edits to what it parses. It needs no Triton."""
