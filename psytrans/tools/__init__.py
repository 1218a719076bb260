"""Tools that show what was done to a program, and check and tune the result."""

#: What can be dumped. It is here so that the flags can name them without loading the tools.
DUMPS = ("ir", "log", "values", "kernels", "recipe")
