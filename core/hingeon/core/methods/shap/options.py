"""What Shapley values and their interactions are asked about."""

from typing import Literal

from hingeon.core.methods.local import Background, BackgroundOptions, LocalOptions


class GameOptions(LocalOptions, BackgroundOptions):
    """The game whose payout is shared among the features."""

    scale: Literal["margin", "output"] | None = None
    """Default: the margin, such as log-odds, wherever a link follows it, and else the output."""

    perturbation: Literal["interventional", "path_dependent"] = "interventional"
    """How a feature is left out. interventional gives it the background's values. path_dependent,
    for trees, splits a row between the branches as the background divides there; that background
    is by default all the rows."""

    @property
    def default_background(self) -> int | Literal["all"]:
        return "all" if self.perturbation == "path_dependent" else super().default_background

    def wording(self, what: str, donors: Background) -> str:
        """The start of `Result.measured`."""
        if self.perturbation == "path_dependent":
            return f"{what}, path-dependent with the cover of {donors.wording}"
        return f"{what}, interventional against {donors.wording}"
