"""Transformations that reorder, split, merge and tidy loops."""
