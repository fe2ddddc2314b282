"""The paper's experiments: its problems, methods, printed figures and claims."""

from srfstudy._numerics.lazy import lazy_names

_HOMES = {
    "Simulation": "problems",
    "PrintedSimulation": "printed",
    "PrintedTable": "printed",
    "RidgeSweep": "printed",
    "METHODS": "methods",
    "PAPER_METHODS": "methods",
    "IN_SAMPLE": "methods",
    "Method": "methods",
    "evaluate": "evaluation",
    "sweep": "evaluation",
    "available_datasets": "evaluation",
    "splits_of": "evaluation",
    "published_errors": "published",
    "named_variables": "published",
    "title_of": "published",
    "trimmed_errors": "tables",
    "error_cell": "tables",
    "error_table": "tables",
    "winners": "tables",
    "zero_sentence": "tables",
    "colour_of": "plots",
    "draw_boxes": "plots",
    "error_boxes": "plots",
    "Claim": "verdicts",
    "Comparison": "verdicts",
    "Measure": "verdicts",
    "corrected_alpha": "verdicts",
    "all_claims": "claims",
    "OUR_CHECK": "claims",
    "as_published": "judging",
    "find_results": "judging",
    "judge": "judging",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
