"""The `hingeon` command. Each subcommand imports what it needs, so that `--help` is instant."""

import click

from hingeon.service.cli.processes import api, serve, worker
from hingeon.service.cli.run import run


@click.group(commands=[run, serve, api, worker], context_settings={"show_default": True})
@click.version_option(package_name="hingeon", prog_name="hingeon")
@click.help_option("-h", "--help")
def main() -> None:
    """Tell what an ONNX model's predictions hinge on."""
