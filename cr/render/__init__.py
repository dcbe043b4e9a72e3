"""Transcripts and reports, for people to read."""
