import sys

from passlab.cli.main import main

sys.exit(main())
