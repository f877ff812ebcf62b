"""Time and memory of `fleetplan bands` on generated week-long logs, which are deleted afterwards.

python benchmarks/large_log.py [--format csv|jsonl|parquet] [--shuffle] [ROWS ...]
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WEEK_S = 7 * 86_400
START_S = 1_790_000_000
BATCH_ROWS = 500_000


def batches(rows, shuffle):
    """Requests that swell and ebb daily. Shuffled, every batch spans the whole week."""
    import numpy as np
    import pyarrow as pa

    random = np.random.default_rng(0)
    for first in range(0, rows, BATCH_ROWS):
        size = min(BATCH_ROWS, rows - first)
        shares = random.random(size)
        even_s = WEEK_S * (shares if shuffle else (first + size * np.sort(shares)) / rows)
        seconds = START_S + even_s + 8000 * np.sin(2 * np.pi * even_s / 86_400)
        yield pa.table(
            {
                "TIMESTAMP": (seconds * 1e6).astype("datetime64[us]"),
                "ContextTokens": 1 + random.lognormal(7, 1, size).clip(0, 100_000).astype(int),
                "GeneratedTokens": 1 + random.lognormal(5, 1, size).clip(0, 4000).astype(int),
            }
        )


def generate(path, rows, shuffle):
    import pyarrow.csv
    import pyarrow.parquet

    tables = batches(rows, shuffle)
    if path.suffix == ".jsonl":
        with path.open("w") as file:
            for table in tables:
                table.to_pandas().to_json(
                    file, orient="records", lines=True, date_format="iso", date_unit="us"
                )
        return
    kind = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with kind(path, next(batches(1, shuffle)).schema) as writer:
        for table in tables:
            writer.write_table(table)


def measure(path):
    command = [
        Path(sys.executable).parent / "fleetplan",
        "bands",
        path,
        "-o",
        path.parent / "s.yaml",
    ]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("fleetplan bands failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_bytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[5_000_000, 10_000_000, 20_000_000])
    parser.add_argument("--format", choices=["csv", "jsonl", "parquet"], default="csv")
    parser.add_argument("--shuffle", action="store_true")
    arguments = parser.parse_args()
    print("| Rows | File, MB | Wall, s | CPU, s | Peak memory, MB |\n|---|---|---|---|---|")
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"log.{arguments.format}"
            # Apart, because a child's peak memory starts from its parent's.
            writer = multiprocessing.Process(target=generate, args=(path, rows, arguments.shuffle))
            writer.start()
            writer.join()
            wall_s, cpu_s, peak_bytes = measure(path)
            sizes = f"{rows:,} | {path.stat().st_size / 1e6:,.0f}"
            print(f"| {sizes} | {wall_s:.1f} | {cpu_s:.1f} | {peak_bytes / 1e6:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
