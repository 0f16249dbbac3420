"""`graphknn demo`: hide labels in data that NetworkX and scikit-learn ship, and get them back."""

from argparse import Namespace
from typing import Any

import networkx as nx
import pandas as pd
from sklearn.datasets import load_wine

from graphknn.analysis import cross_validate, impute
from graphknn.search import knn_graph


def demo(arguments: Namespace) -> None:
    """Run both examples."""
    club = nx.karate_club_graph()
    print("A network: 34 members of a karate club that split in two (Zachary 1977). Who joined which side?")
    _hide_and_recover(club, pd.Series(dict(club.nodes(data="club")), name="club"), "member")

    wine = load_wine(as_frame=True)
    print("\nA table: 178 wines with 13 measurements each (Forina et al., UCI). Which of three cultivars is each?")
    print('  graph = gk.knn_graph(measurements, k=7, scale="zscore")')
    cultivars = ("cultivar " + (wine.target + 1).astype(str)).rename("cultivar")
    _hide_and_recover(knn_graph(wine.data, 7, scale="zscore"), cultivars, "wine")
    print("\nFor your own files, see: graphknn --help")


def _hide_and_recover(graph: Any, truth: pd.Series, noun: str) -> None:
    hidden = truth.sample(frac=0.5, random_state=0).index.sort_values()
    known = truth.drop(hidden)
    estimate = impute(graph, known)
    right = (estimate.values[hidden] == truth[hidden]).sum()
    print(f"  gk.impute(graph, known)   recovers {right} of {len(hidden)} hidden labels. The first three:")
    _show(estimate.to_frame().loc[hidden[:3]].assign(truth=truth).rename_axis(columns=noun))
    print(f"  gk.cross_validate(graph, known)   masks the {len(known)} known labels; the baseline ignores the graph:")
    _show(cross_validate(graph, known).scores.rename_axis(index=None, columns="strategy"))


def _show(table: pd.DataFrame) -> None:
    print("\n".join(f"    {line}" for line in table.to_string(float_format="{:.3f}".format).splitlines()))
