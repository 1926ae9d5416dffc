"""The Python wrapper's conveniences. They call the runtime directly, not through C."""
