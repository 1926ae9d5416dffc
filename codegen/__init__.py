"""Build-time code that turns the headers into libtfe's entry points and the cffi module."""
