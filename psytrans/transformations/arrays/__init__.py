"""Array syntax and intrinsics, turned into loops and plain statements, or fused."""
