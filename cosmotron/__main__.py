"""`python -m cosmotron` is the command `cosmotron`."""

import sys

from cosmotron.cli import main

sys.exit(main())
