"""`hedgerow operator`."""

import argparse
import asyncio
import logging
import os

import kopf
from pydantic import ValidationError

from hedgerow.cli.files import UnusableInput
from hedgerow.cluster.operator import serve
from hedgerow.cluster.settings import Settings
from hedgerow.contract.model import explain
from hedgerow.queue import planner


def configure(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(f"HEDGEROW_{name.upper()}" for name in Settings.model_fields)
    parser.epilog = f"It is set up by its environment: {names}."


def run(args: argparse.Namespace) -> int:
    try:
        settings = Settings.from_environment(os.environ)
    except ValidationError as error:
        raise UnusableInput(f"the HEDGEROW_* environment: {explain(error)}") from None
    kopf.configure(quiet=True, log_format=kopf.LogFormat.JSON)
    logging.getLogger("hedgerow").setLevel(settings.log_level)
    asyncio.run(serve(settings, planner.plan))
    return 0
