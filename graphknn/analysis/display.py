"""HTML summaries of results, for notebooks."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from graphknn.graph.display import shorten, summary_html

if TYPE_CHECKING:
    from graphknn.analysis.estimate import Estimate
    from graphknn.analysis.evaluation import Evaluation

_MOST_ROWS = 15


def estimate_html(estimate: "Estimate") -> str:
    """Count each attribute's vertices by status."""
    names = estimate.names[:_MOST_ROWS]
    counts = [estimate[name].status.value_counts().to_dict() for name in names]
    shown = ["observed", "estimated", "unreached", *["fallback"] * any("fallback" in count for count in counts)]
    rows = [
        [estimate[name].kind or ""] + [f"{count.get(status, 0):,}" for status in shown]
        for name, count in zip(names, counts, strict=True)
    ]
    table = pd.DataFrame(rows, pd.Index(names, name="attribute", tupleize_cols=False), ["kind", *shown])
    rest = f"; the first {len(names)} of {len(estimate.names)} attributes" * (len(names) < len(estimate.names))
    return summary_html("Estimate", f"by the strategy {estimate.strategy!r}{rest}", table)


def evaluation_html(evaluation: "Evaluation") -> str:
    """Show the scores with the best in bold; of many K, an even selection."""
    scores, level = evaluation.scores, evaluation.scores.index.names[-1]
    choices = scores.index.get_level_values(-1)
    subject = "" if evaluation.name is None else f"of {shorten(evaluation.name)}; "
    facts = f"{subject}best {level} by {evaluation.measure}: {evaluation.best}"
    if level == "k" and len(scores) > _MOST_ROWS:
        every = choices.unique()
        count = max(2, _MOST_ROWS * len(every) // len(scores) - 1)
        scores = scores[choices.isin([*every[np.linspace(0, len(every) - 1, count, dtype=int)], evaluation.best])]
        facts += f"; {len(scores)} of {len(choices)} rows"
    return summary_html(
        "Evaluation", facts, scores, np.flatnonzero(scores.index.get_level_values(-1) == evaluation.best)
    )
