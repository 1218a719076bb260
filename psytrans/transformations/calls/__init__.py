"""Transformations of calls and of the routines that they reach."""
