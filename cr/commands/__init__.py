"""The six commands. Each module has its usage text as USAGE, and a main()."""
