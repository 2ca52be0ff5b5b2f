"""The English for each kind of fact in `model/`. No code reads it back, so it may change freely."""
