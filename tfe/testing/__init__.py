"""Tools for testing devices."""
