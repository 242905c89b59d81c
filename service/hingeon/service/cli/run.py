"""`hingeon run`: one audit from a shell."""

import gc
import json
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from hingeon.core.finding_codes import FindingCode
from hingeon.service.cli.outputs import NewFile, Outputs

if TYPE_CHECKING:
    from hingeon.service.schemas import JobRequest

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FROM_ARGUMENTS = ("model_id", "dataset_id")


class _FindingError(click.ClickException):
    exit_code = 3


class _WithRequestFlags(click.Command):
    """Has a flag for each field of a job request, made only when this command is used."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*_request_flags(), *super().get_params(ctx)]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Making the flags and starting a fork server each take seconds, so they overlap."""
        from hingeon.worker.runners.forkserver import ForkServer

        if not {"--url", "--help"} & {arg.partition("=")[0] for arg in args}:
            ctx.obj = ctx.with_resource(closing(ForkServer(lasting=False)))
        gc.disable()  # Loading makes millions of objects, and hardly any garbage.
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
@click.option(
    "--report",
    type=NewFile(),
    help="Write the HTML report to this file, whether or not the job succeeds.",
)
@click.option(
    "--save",
    type=NewFile(of_result=True),
    multiple=True,
    help="Write the first result in full, with each repeat, row or curve, to this .csv, .json, "
    ".npz or .parquet file. Repeat the flag for the next results.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["warning", *get_args(FindingCode)]),
    metavar="CODE",
    multiple=True,
    help="Exit with 3 on a finding of this code, or with `warning` on any warning. Repeat the "
    f"flag for several. Codes: {', '.join(get_args(FindingCode))}.",
)
@click.option("--url", help="Run on this service, with the key in HINGEON_API_KEY, and not here.")
def run(
    model: Path,
    data: Path,
    model_data: tuple[Path, ...],
    as_json: bool,
    report: Path | None,
    save: tuple[Path, ...],
    fail_on: tuple[str, ...],
    url: str | None,
    **flags: tuple[str, ...] | bool,
) -> None:
    """Audit an ONNX MODEL on a table of held-out DATA."""
    from hingeon.client import ProblemError
    from hingeon.client.progress import progress_bar
    from hingeon.core.errors import RefusalError
    from hingeon.service import fields
    from hingeon.service.cli import display

    texts = {name: ["true"] if flag is True else flag or [] for name, flag in flags.items()}
    try:
        request = fields.validated(fields.from_texts(texts))
        if url is not None:
            audit = partial(_audit_remotely, url)
        else:
            from hingeon.service.cli.local import audit_locally

            audit = partial(audit_locally, click.get_current_context().obj)
        gc.freeze()
        gc.enable()
        with progress_bar() as show:
            job = audit(request, model, model_data, data, show, Outputs(report, save))
    except (RefusalError, ProblemError, OSError) as error:
        raise click.ClickException(display.printable(error)) from None
    if as_json:
        click.echo(json.dumps(job, indent=2))
    else:
        display.print_job(job)
    if job["status"] != "succeeded":
        detail = job["error"]["detail"] if job["error"] else f"The job was {job['status']}."
        raise click.ClickException(display.printable(detail))
    if unwritten := save[len(job["results"]) :]:
        detail = f"The job has {len(job['results'])} result(s), so none is left for {unwritten[0]}."
        raise click.ClickException(display.printable(detail))
    met = {
        each["code"] for each in job["findings"] if {each["code"], each["severity"]} & {*fail_on}
    }
    if met:
        raise _FindingError(f"The job has findings that --fail-on names: {', '.join(sorted(met))}.")


def _audit_remotely(
    url: str,
    request: "JobRequest",
    model: Path,
    model_data: Sequence[Path],
    data: Path,
    show: Callable[[float], None],
    outputs: Outputs,
) -> dict[str, Any]:
    """As `audit_locally`."""
    from hingeon.client import Client, ProblemError

    fields = request.model_dump(mode="json", exclude_none=True)
    with Client(url) as client:
        try:
            job = client.run(model, data, model_data=model_data, progress=show, **fields)
        except ProblemError as problem:
            if problem.job is None:
                raise
            job = problem.job
        body = client.job_json(job)
        if outputs.report:
            client.save_report(job, outputs.report)
        for n, file in outputs.results(body):
            client.save_result(job, file, n)
        return body
