"""Codex, whose transcripts are called rollouts and whose sessions are called threads."""
