"""What each command says on a terminal. The module for a command has its name."""
