"""igraph's PageRank."""

import numpy as np
from harness import Reply, fastest, serve


def pagerank(edges: str, ranks: str) -> Reply:
    """The time on a graph already built, and the L1 distance from our ranks."""
    import igraph

    ours = np.load(ranks)
    graph = igraph.Graph(n=len(ours), directed=True)
    graph.add_edges(np.load(edges).astype(np.int64))
    seconds, theirs = fastest(lambda: graph.pagerank(damping=0.85))
    return {"seconds": seconds, "answer": float(np.abs(ours - theirs).sum())}


if __name__ == "__main__":
    serve(pagerank)
