"""Serialized forms."""
