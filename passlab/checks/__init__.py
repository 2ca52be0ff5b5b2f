"""Finds faults in a launch by reasoning about its IR, without running it. docs/check.md explains the method."""
