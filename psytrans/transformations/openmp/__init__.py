"""OpenMP directives. Their clauses and barriers are derived when the text is written."""
