"""passlab: the lab for Triton compiler bugs. The public interface is the command line; see docs/commands.md."""

__version__ = "0.1.0"
