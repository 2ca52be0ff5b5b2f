"""One thin module a command: arguments in, a workflow, a report and an exit status out."""
