"""What `psytransfc` and the CMake package share: sources, read as their compile lines say."""
