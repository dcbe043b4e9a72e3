"""Rules find problems and say how to mend them, over records that look alike for every client."""
