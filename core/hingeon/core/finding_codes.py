"""Every code that a finding may have. docs/findings.md explains them."""

from typing import Literal

FindingCode = Literal[
    "all_zero",
    "category_codes_suspect",
    "clipped_probabilities",
    "collinear_features",
    "column_order_suspect",
    "correlated_features",
    "dominant_feature",
    "few_reference_rows",
    "identifier_like",
    "incomplete_attributions",
    "label_disagrees",
    "missing_values_not_routed",
    "not_converged",
    "poor_linear_fit",
    "ranking_uncertain",
    "reference_mismatch",
    "refit_suspect",
    "unknown_category",
    "unused_feature",
    "worse_than_constant",
]
