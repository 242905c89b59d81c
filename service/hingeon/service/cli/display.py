"""A job on a terminal. Names from users' files are shown as text, never as markup or escapes."""

import math
from collections.abc import Callable
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from hingeon.service.phrases import image_shape, task_wording

Body = dict[str, Any]

_BAR_WIDTH = 20
_MOST_LINES, _MOST_PIXELS, _MOST_ITEMS = 200, 10, 100
_FILE_WIDTH = 200  # Output that is piped has no width to wrap at.
_UNSIGNED = "These are mean sizes. --save or --report gives each row's values, with their signs."


def printable(text: object) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(text))


def print_job(job: Body) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _FILE_WIDTH
    if not (wiring := job["wiring"]):
        return
    facts = [f"{task_wording(job)} on {wiring['rows']:,} rows"]
    facts += [f"baseline {name} {score:.4g}" for name, score in job["baseline"].items()]
    console.print("; ".join(facts) + ".")
    if job["request"]["dry_run"]:
        console.print(_facts(wiring | {"estimate": job["estimate"]}))
    for result in job["results"]:
        title = ", ".join(filter(None, [result["method"], result["scoring"]]))
        engine = f" ({result['engine']} engine)" if result["engine"] else ""
        console.print(Text.assemble("\n", (title, "bold"), engine))
        if result["error"]:
            console.print(printable(f"Failed: {result['error']['detail']}"), style="red")
            continue
        if result["measured"]:
            console.print(printable(result["measured"]), style="dim")
        block = "#" if console.options.ascii_only else "█"
        most = _MOST_PIXELS if image_shape(wiring) and not wiring["groups"] else _MOST_LINES
        console.print(_ranking(result["importances"][:most], block))
        if (more := len(result["importances"]) - most) > 0:
            console.print(f" and {more:,} more, which --json lists.")
        if result["kind"] == "local":
            console.print(_UNSIGNED, style="dim")
    for finding in job["findings"]:
        label = f"\n{finding['severity'].capitalize()} ({finding['code']}): "
        style = "bold yellow" if finding["severity"] == "warning" else "bold"
        console.print(Text.assemble((label, style), printable(finding["message"])))


def _facts(facts: Body) -> Table:
    table = Table(Column(style="bold"), Column(overflow="fold"), box=None, show_header=False)
    for name, value in facts.items():
        if value:
            table.add_row(name, printable(_plain(value)))
    return table


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_plain(each)}" for name, each in value.items())
    if not isinstance(value, list):
        return str(value)
    more = len(value) - _MOST_ITEMS
    return ", ".join(map(_plain, value[:_MOST_ITEMS])) + f" and {more:,} more" * (more > 0)


def _ranking(importances: list[Body], block: str) -> Table:
    largest = max((abs(each["mean"]) for each in importances), default=0) or 1
    digits = max(3 - math.floor(math.log10(largest)), 0)  # Four figures of the largest.
    style = f",.{digits}f" if digits <= 8 else ".2e"
    shown: dict[str, Callable[[Body], str]] = {
        "mean": lambda each: f"{each['mean']:z{style}}",
        "std": lambda each: f"{each['std']:z{style}}",
        "ci_low": lambda each: f"{each['ci_low']:z{style}} to {each['ci_high']:z{style}}",
    }
    fields = [name for name in shown if any(each[name] is not None for each in importances)]
    headings = {"mean": "importance", "std": "std", "ci_low": "95% interval"}
    table = Table(
        Column("feature", overflow="fold"),
        *(Column(headings[name], justify="right", no_wrap=True) for name in fields),
        Column(style="cyan", overflow="crop"),
        box=box.SIMPLE_HEAD,
        show_edge=False,
    )
    for each in importances:
        cells = ["" if each[name] is None else shown[name](each) for name in fields]
        bar = block * round(_BAR_WIDTH * each["mean"] / largest)
        table.add_row(Text(printable(each["feature"])), *cells, bar)
    return table
