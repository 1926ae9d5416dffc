"""Tools for testing your own devices."""

from tfe.testing.python_devices import check_device

__all__ = ["check_device"]
