"""Tensors, devices, the op registry, and the dispatch that joins them. No C, no particular op."""
