"""pandas reading a CSV file of numbers."""

import numpy as np
from harness import Reply, fastest, serve


def read(table: str) -> Reply:
    import pandas

    seconds, frame = fastest(lambda: pandas.read_csv(table, dtype=np.float64))
    return {"seconds": seconds, "answer": frame.sum().tolist()}


if __name__ == "__main__":
    serve(read)
