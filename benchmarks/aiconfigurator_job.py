"""Runs in the peers' environment: one `cli_recommend` for each set of arguments, given as JSON."""

import json
import sys

from aiconfigurator.cli.api import cli_recommend

if __name__ == "__main__":
    for arguments in json.loads(sys.argv[1]):
        cli_recommend(**arguments)  # raises where it finds no answer
