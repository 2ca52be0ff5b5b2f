"""The version of passlab, apart from the top package so that any module may import it."""

__version__ = "0.1.0"
