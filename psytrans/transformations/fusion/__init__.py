"""Fusing whole nests, and shrinking the work arrays between them."""
