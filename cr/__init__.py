"""The common library of the cr commands."""

__version__ = "1.0.0"
