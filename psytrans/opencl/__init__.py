"""OpenCL C, and the host that runs it through pyopencl."""
