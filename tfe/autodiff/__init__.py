"""Automatic differentiation. `GradientTape` and `custom_gradient` are in `tfe` itself."""

from tfe.autodiff.forward import ForwardAccumulator

__all__ = ["ForwardAccumulator"]
