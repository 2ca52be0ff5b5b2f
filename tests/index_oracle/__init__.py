"""An oracle for `passlab check`: generated index programs, and what truly happens in them. See docs/check.md."""
