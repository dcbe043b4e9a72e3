"""The common library of the cr commands."""

__version__ = "2.3.0"
