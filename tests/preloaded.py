"""What a warm `python -m conformance` or `python -m pytest` has loaded before it starts."""

import gc

import pytest  # noqa: F401
import typer.main

import conformance.cli.commands
import conformance.cli.gap_output
import conformance.cli.progress
import conformance.reports.html
import conformance.reports.markdown
import conformance.run.runner
import conformance.triage.hunt
import conformance.triage.repro.trial
from conformance.case.catalog import Catalog
from conformance.registry.load import load_registry

typer.main.get_command(conformance.cli.commands.app)
load_registry(Catalog()).catalog.check_names  # noqa: B018 (it imports the references)
gc.freeze()
