"""The GOcean API: invokes and kernel metadata, turned into ordinary PSyIR."""
