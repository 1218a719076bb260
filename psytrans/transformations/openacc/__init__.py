"""OpenACC directives. Their clauses and updates are derived when the text is written."""
