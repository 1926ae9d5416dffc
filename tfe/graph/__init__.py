"""Graphs, functions and sessions, built on dispatch."""
