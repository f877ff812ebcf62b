"""Time and memory of `bands` and `verify --trace` on generated week-long logs, deleted afterwards.

python benchmarks/large_log.py [--format csv|jsonl|parquet] [--shuffle] [ROWS ...]
"""

import argparse
import multiprocessing
import tempfile
from pathlib import Path

from measuring import FLEETPLAN, measure

WEEK_S = 7 * 86_400
START_S = 1_790_000_000
BATCH_ROWS = 500_000
ROWS_A_REPLICA = 625_000  # The fleet then passes, with little to spare.
SCENARIO = """\
version: 1
model: meta-llama/Llama-3.3-70B-Instruct
precisions: [fp8-kv8]
engine: {name: vllm, max_num_batched_tokens: 2048, max_model_len: 131072}
node_types: [{name: hgx, gpu: h100-sxm, gpus: 8, price_per_gpu_hour: 3}]
bands:
  - {name: all, peak_rps: 1, input_tokens: 1000, output_tokens: 150,
     slo: {percentile: 95, ttft_ms: 2000, tpot_ms: 100}}
"""
FLEET = "pools: [{{node_type: hgx, precision: fp8-kv8, tp: 2, replicas: {}, bands: [all]}}]"


def batches(rows, shuffle, span_s):
    """Requests that swell and ebb daily. Shuffled, every batch spans the whole log."""
    import numpy as np
    import pyarrow as pa

    random = np.random.default_rng(0)
    for first in range(0, rows, BATCH_ROWS):
        size = min(BATCH_ROWS, rows - first)
        shares = random.random(size)
        even_s = span_s * (shares if shuffle else (first + size * np.sort(shares)) / rows)
        seconds = START_S + even_s + 8000 * np.sin(2 * np.pi * even_s / 86_400)
        yield pa.table(
            {
                "TIMESTAMP": (seconds * 1e6).astype("datetime64[us]"),
                "ContextTokens": 1 + random.lognormal(7, 1, size).clip(0, 100_000).astype(int),
                "GeneratedTokens": 1 + random.lognormal(5, 1, size).clip(0, 4000).astype(int),
            }
        )


def generate(path, rows, shuffle, span_s):
    import pyarrow.csv
    import pyarrow.parquet

    tables = batches(rows, shuffle, span_s)
    if path.suffix == ".jsonl":
        with path.open("w") as file:
            for table in tables:
                table.to_pandas().to_json(
                    file, orient="records", lines=True, date_format="iso", date_unit="us"
                )
        return
    kind = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with kind(path, next(batches(1, shuffle, span_s)).schema) as writer:
        for table in tables:
            writer.write_table(table)


def write(path, rows, shuffle=False, span_s=WEEK_S):
    """In a process of its own, because a child's peak memory starts from its parent's."""
    writer = multiprocessing.Process(target=generate, args=(path, rows, shuffle, span_s))
    writer.start()
    writer.join()


def commands(path, rows):
    scenario, fleet = path.with_name("scenario.yaml"), path.with_name("fleet.yaml")
    scenario.write_text(SCENARIO)
    fleet.write_text(FLEET.format(rows // ROWS_A_REPLICA + 4))
    yield ["bands", path, "-o", path.with_name("draft.yaml")]
    yield ["verify", scenario, "--fleet", fleet, "--trace", path, "--no-cache"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[2_000_000, 20_000_000])
    parser.add_argument("--format", choices=["csv", "jsonl", "parquet"], default="csv")
    parser.add_argument("--shuffle", action="store_true")
    arguments = parser.parse_args()
    print("| Command | Rows | File, MB | Wall, s | CPU, s | Peak memory, MB |\n" + "|---" * 6 + "|")
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"log.{arguments.format}"
            write(path, rows, arguments.shuffle)
            sizes = f"{rows:,} | {path.stat().st_size / 1e6:,.0f}"
            for command in commands(path, rows):
                usage = measure(FLEETPLAN, *command)
                figures = f"{usage.wall_s:.1f} | {usage.cpu_s:.1f} | {usage.peak_mb:,.0f}"
                print(f"| {command[0]} | {sizes} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
