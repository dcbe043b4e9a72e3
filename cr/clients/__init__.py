"""The clients: where their sessions live, how they are stored, and what a resume replays."""
