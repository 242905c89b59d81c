"""How much one audit may ask for."""

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

from hingeon.core.errors import RefusalError


class Limits(BaseModel):
    """Each limit lies well above real use. The service reads them from `HINGEON_<NAME>`."""

    model_config = ConfigDict(frozen=True)

    max_unpacked_bytes: PositiveInt = 8 * 2**30
    max_columns: PositiveInt = 200_000
    max_clustered_features: PositiveInt = 10_000
    max_fitted_columns: PositiveInt = 5_000
    max_fitted_values: PositiveInt = 250_000_000
    max_repeats: PositiveInt = 10_000
    max_shuffled_rows: PositiveInt = 250_000_000
    max_result_values: PositiveInt = 100_000_000
    max_shapley_players: PositiveInt = 4096
    max_reliance_pairs: PositiveInt = 50_000_000_000
    max_work_seconds: PositiveFloat = 86_400

    def enforce(self, limit: str, amount: float, what: str) -> None:
        """Refuse an `amount` past the named limit; `what` says what was counted."""
        allowed = getattr(self, limit)
        if amount > allowed:
            raise RefusalError(
                "limit_exceeded",
                f"{what}: {amount:,.0f}, past the limit of {allowed:,.0f}. "
                f"Ask for less, or have HINGEON_{limit.upper()} raised.",
            )
