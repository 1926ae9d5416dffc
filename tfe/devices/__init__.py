"""The custom devices that come with tfe."""

from tfe.devices.logging import LoggingDevice
from tfe.devices.parallel import ParallelDevice

__all__ = ["LoggingDevice", "ParallelDevice"]
