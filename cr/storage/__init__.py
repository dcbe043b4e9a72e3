"""Bytes: lines, salvage, safe writes, the places that hold a session, and the backups."""
