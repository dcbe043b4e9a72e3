"""Find a transcript's problems and plan their repair, in memory."""
