"""Tools that show what was done to a program, and check and tune the result."""
