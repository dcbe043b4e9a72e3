"""What a command does to one session. An action returns the fields of a report."""
