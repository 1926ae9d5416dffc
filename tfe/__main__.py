"""`python -m tfe` is the `tfe` command."""

from tfe.cli import main

raise SystemExit(main())
