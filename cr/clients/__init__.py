"""The clients: the interface, the registry, and a folder for each."""
