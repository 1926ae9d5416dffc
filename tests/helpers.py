"""What many tests share."""

from tfe.runtime import registry

# Taken before any test registers an op of its own.
BUILT_IN_OPS = registry.all_ops()
