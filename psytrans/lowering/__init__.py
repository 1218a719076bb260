"""PSyIR to kernels and a host plan. Nothing here changes the tree."""
