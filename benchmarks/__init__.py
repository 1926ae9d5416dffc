"""tfe beside TensorFlow, in one run. `make bench` prints the table in docs/performance.md."""
