"""The custom devices that come with tfe."""

from tfe.devices.logging import LoggingDevice

__all__ = ["LoggingDevice"]
