"""Tools for testing your own devices and gradients."""

from tfe.testing.gradients import check_gradients
from tfe.testing.python_devices import check_device

__all__ = ["check_device", "check_gradients"]
