"""C plugins, loaded and wrapped as objects of the runtime."""
