"""`hingeon run`: one audit from a shell."""

import json
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import click

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FROM_ARGUMENTS = ("model_id", "dataset_id")


class _WithRequestFlags(click.Command):
    """Has a flag for each field of a job request, made only when this command is used."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*_request_flags(), *super().get_params(ctx)]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Making the flags and starting a fork server each take seconds, so they overlap."""
        from hingeon.worker.runners.forkserver import ForkServer

        if not {"--url", "--help"} & {arg.partition("=")[0] for arg in args}:
            ctx.obj = ctx.with_resource(closing(ForkServer()))
        try:
            return super().parse_args(ctx, args)
        except BaseException:
            ctx.close()
            raise


@cache
def _request_flags() -> list[click.Option]:
    from hingeon.service.fields import branches, field_schemas

    flags = []
    for name, schema in field_schemas().items():
        if name in _FROM_ARGUMENTS:
            continue
        accepted = branches(schema)
        accepted.pop("null", None)
        spellings = ["--method"] if name == "methods" else []
        spellings += [f"--{name.replace('_', '-')}", name]
        text = " ".join(schema["description"].split())
        if list(accepted) == ["boolean"]:
            flags.append(click.Option(spellings, is_flag=True, help=text))
            continue
        if "array" in accepted:
            text += " Repeat the flag for several."
        if (default := schema.get("default")) is not None:
            text += f"  [default: {', '.join(default) if isinstance(default, list) else default}]"
        flags.append(click.Option(spellings, multiple=True, metavar=_metavar(accepted), help=text))
    return flags


def _metavar(accepted: dict[str, dict[str, Any]]) -> str:
    if choices := accepted.get("string", {}).get("enum"):
        return f"[{'|'.join(choices)}]"
    if "string" in accepted or "array" in accepted:
        return "TEXT"
    return "JSON" if "object" in accepted else next(iter(accepted)).upper()


@click.command(cls=_WithRequestFlags)
@click.argument("model", type=_FILE)
@click.argument("data", type=_FILE)
@click.option(
    "--model-data",
    type=_FILE,
    multiple=True,
    help="An external weights file. Default: those that the model names, beside it.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the job as JSON, not as a table.")
@click.option("--url", help="Run on this service, with the key in HINGEON_API_KEY, and not here.")
def run(
    model: Path,
    data: Path,
    model_data: tuple[Path, ...],
    as_json: bool,
    url: str | None,
    **flags: tuple[str, ...] | bool,
) -> None:
    """Audit an ONNX MODEL on a table of held-out DATA."""
    from hingeon.core.errors import RefusalError
    from hingeon.service import fields
    from hingeon.service.cli import display

    texts = {name: ["true"] if flag is True else flag or [] for name, flag in flags.items()}
    try:
        request = fields.validated(fields.from_texts(texts))
        parts = {path.name: path for path in model_data} or _weights_beside(model)
        with display.progress_bar() as show:
            if url is not None:
                from hingeon.service.cli.remote import audit_remotely

                job = audit_remotely(url, request, model, parts, data, show)
            else:
                from hingeon.service.cli.local import audit_locally

                server = click.get_current_context().obj
                job = audit_locally(server, request, model, parts, data, show)
    except RefusalError as refusal:
        raise click.ClickException(display.printable(refusal.detail)) from None
    if as_json:
        click.echo(json.dumps(job, indent=2))
    else:
        display.print_job(job)
    if job["status"] != "succeeded":
        detail = job["error"]["detail"] if job["error"] else f"The job was {job['status']}."
        raise click.ClickException(display.printable(detail))


def _weights_beside(model: Path) -> dict[str, Path]:
    """The model chooses these names, so none may lead out of its folder."""
    from hingeon.core.model.model import weight_files

    named = {name: model.parent / name for name in weight_files(model)}
    return {
        name: path
        for name, path in named.items()
        if not Path(name).is_absolute() and ".." not in Path(name).parts and path.is_file()
    }
