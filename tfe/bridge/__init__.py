"""The boundary with C: pointers to objects, statuses to exceptions, and back."""
