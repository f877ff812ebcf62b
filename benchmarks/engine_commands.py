"""Holds the exported commands against each engine's own argument definitions.

It downloads about 8 GB of wheels, and keeps only their Python files. TensorRT-LLM is left out,
since PyPI has only a stub of it. See docs/engines.md.
"""

import argparse
import ast
import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import tee
from pathlib import Path
from typing import Any, NamedTuple

import fleetplan
from fleetplan.deployment.engines.launch import Launch, launch_of
from fleetplan.deployment.rollout import Rollout
from fleetplan.loading import revise_scenario
from fleetplan.plans.plan import Plan
from fleetplan.scenario.splits import lacking_feature
from measuring import ROOT, measure, print_table
from vllm_scheduler import SETTINGS, VLLM, python

# The releases on each side of every change that the export knows of, and the newest.
RELEASES = {
    "vllm": (
        *(
            "0.6.3",
            "0.6.4",
            "0.6.5",
            "0.8.2",
            "0.8.3",
            "0.11.0",
            "0.11.1",
            "0.13.0",
            "0.14.0",
            "0.15.0",
        ),
        *("0.16.0", "0.17.0", "0.18.0", "0.21.0", "0.22.0", "0.28.0", "0.29.0", "0.31.0"),
        *("0.32.0", "0.35.0", "0.36.0"),
    ),
    "sglang": (
        *("0.4.6", "0.4.7", "0.4.10", "0.5.2", "0.5.3", "0.5.4", "0.5.9", "0.5.10", "0.5.15"),
        *("0.5.23", "1.0.1"),
    ),
}
PLATFORMS = ("manylinux1", *(f"manylinux_2_{minor}" for minor in (24, 28, 31, 34, 35, 39)))
WEB_SERVER = ("fastapi", "uvicorn", "partial-json-parser", "prometheus-fastapi-instrumentator")
CHAT = {"name": "chat", "peak_rps": 1, "input_tokens": 700, "output_tokens": 20}
CHAT["slo"] = {"percentile": 90, "ttft_ms": 900, "tpot_ms": 45, "itl_ms": 110, "e2e_ms": 7000}
SCENARIO = {
    "version": 1,
    "model": "meta-llama/Llama-3.1-8B-Instruct",
    "engine": {"max_num_batched_tokens": 2048},
    "precisions": ["fp16"],
    "tp": [1],
    "node_types": [{"name": "node", "gpu": "h100-sxm", "gpus": 4, "price_per_gpu_hour": 3}],
    "bands": [CHAT, CHAT | {"name": "bulk"}],
}
LLAMA = {"model_type": "llama", "architectures": ["LlamaForCausalLM"]}
# It attends to whole images as Gemma 3 does, and vLLM loads it without torchvision.
GEMMA = {"model_type": "paligemma", "architectures": ["PaliGemmaForConditionalGeneration"]}
MIXTRAL = {"model_type": "mixtral", "architectures": ["MixtralForCausalLM"]}
ACROSS = ("node_types.node.fabric=infiniband",)
FP8 = {"quant_method": "modelopt", "quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}


class Case(NamedTuple):
    """What it changes of the scenario, the pool and its arguments; and the model's config."""

    overrides: tuple[str, ...] = ()
    pool: dict[str, Any] = {}  # noqa: RUF012
    args: dict[str, Any] = {}  # noqa: RUF012
    config: dict[str, Any] = LLAMA


CASES = {
    "plain": Case(),
    "FP8 cache": Case(pool={"kv_cache": "fp8"}),
    "FP8 checkpoint": Case(config=LLAMA | {"quantization_config": FP8}),
    "stages": Case(("pp=[2]",), {"tp": 2, "pp": 2}),
    "stages across nodes": Case(ACROSS, {"tp": 4, "pp": 2, "nodes_per_replica": 2}),
    "experts": Case(pool={"tp": 2, "ep": 2}, config=MIXTRAL),
    "ranks across nodes": Case(ACROSS, {"tp": 2, "ep": 8, "nodes_per_replica": 2}, config=MIXTRAL),
    "priorities": Case(("bands.bulk.priority=20",), args={"scheduling_policy": "priority"}),
    "prefill cap": Case(
        ("engine.long_prefill_token_threshold=2048",), args={"long_prefill_token_threshold": 2048}
    ),
    "queue cap": Case(("routing.max_queued_requests=8",)),
    "large steps": Case(args={"max_num_batched_tokens": 32_768}),
    "images": Case(
        ("model=google/gemma-3-27b-it",),
        args={"max_num_batched_tokens": 128, "max_num_seqs": 64},
        config=GEMMA,
    ),
    "host cache": Case(
        (
            "node_types.node.host_cache_gib=1024",
            "bands.chat.session={turns: 2, added_tokens: 1}",
            "bands.chat.think_time_s=2",
        ),
        args={"kv_offloading_size": 256.0, "enable_prefix_caching": True},
    ),
}
# Commands that vLLM must refuse, which shows that the check can fail.
WRONG = {
    "prefill cap": ["--max-model-len", "1024", "--long-prefill-token-threshold", "2048"],
    "images": ["--max-num-batched-tokens", "128", "--max-num-seqs", "64"],
    "FP8 checkpoint": ["--kv-cache-dtype", "auto"],
    "ranks across nodes": ["--data-parallel-size", "4", "--nnodes", "3"],
}


def commands(plan: Plan, engine: str, version: str) -> Iterator[tuple[str, list[str]]]:
    """Those of the cases that fleetplan does not refuse for this release."""
    [period] = plan.periods
    for name, case in CASES.items():
        overrides = f"engine.name={engine}", f"engine.version='{version}'", *case.overrides
        try:
            scenario = revise_scenario(plan.scenario, overrides)
        except fleetplan.InputError:
            continue
        rules = fleetplan.catalog.shipped_profile(engine).memory_rules(version)
        pool = period.pools[0]
        memory = pool.memory.model_copy(update={"block_tokens": rules.block_tokens})
        args = pool.engine_args.model_copy(update=case.args)
        pool = pool.model_copy(update=case.pool | {"engine_args": args, "memory": memory})
        if lacking_feature(scenario.engine, pool.parallelism, scenario.node_types[0]):
            continue
        rollout = Rollout(plan.model_copy(update={"scenario": scenario}), 0)
        with suppress(fleetplan.InputError):
            yield name, _last_nodes_arguments(launch_of(rollout, pool))


def _last_nodes_arguments(launch: Launch) -> list[str]:
    if not (joining := launch.joining):
        return list(launch.arguments)
    return [*launch.arguments, *joining.words("127.0.0.1", "1"), *joining.worker_flags]


def source(folder: Path, engine: str, version: str) -> Path:
    if not (unpacked := folder / f"{engine}-{version}").exists():
        with tempfile.TemporaryDirectory() as wheels:
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", wheels]
            pip += ["--only-binary", ":all:", "--python-version", "3.12"]
            pip += [f"--platform={platform}_x86_64" for platform in PLATFORMS]
            subprocess.run([*pip, f"{engine}=={version}"], check=True)
            with zipfile.ZipFile(next(Path(wheels).iterdir())) as wheel:
                wheel.extractall(
                    unpacked, [name for name in wheel.namelist() if name.endswith(".py")]
                )
    return unpacked


def vllm_flags(package: Path) -> set[str]:
    """Those that a release defines. From 0.9 it makes the server's own of a class's fields."""
    flags = set()
    for file in (package / "engine" / "arg_utils.py", *package.glob("entrypoints/*/cli_args.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            match node:
                case ast.Call(ast.Attribute(attr="add_argument"), [ast.Constant(flag), *_], named):
                    flags.add(flag)
                    if any(
                        keyword.arg is None or "Optional" in ast.unparse(keyword)
                        for keyword in named
                    ):
                        flags.add(flag.replace("--", "--no-", 1))
                case ast.ClassDef(name, body=body) if name.endswith("FrontendArgs"):
                    fields = (line.target.id for line in body if isinstance(line, ast.AnnAssign))
                    flags |= {f"--{field.replace('_', '-')}" for field in fields}
    return flags


def parsed(cases: dict[str, list[str]], *arguments: Path, **settings: object) -> list[str | None]:
    """By the engine's own code."""
    with tempfile.TemporaryDirectory() as scratch:
        lines = []
        for number, (name, words) in enumerate(cases.items()):
            (model := Path(scratch, str(number))).mkdir()
            (model / "config.json").write_text(json.dumps(CASES[name].config))
            lines.append([str(model), *words])
        (file := Path(scratch, "commands.json")).write_text(json.dumps(lines))
        job = python(), Path(__file__).with_name("engine_commands_job.py"), file, *arguments
        return list(map(json.loads, measure(*job, **SETTINGS | settings).output.splitlines()))


def web_server(folder: Path) -> Path:
    """What vLLM's parser imports beyond its scheduler's needs."""
    if not (target := folder / "web-server").exists():
        pip = [python(), "-m", "pip", "install", "--quiet", "--only-binary", ":all:"]
        subprocess.run([*pip, "--target", target, *WEB_SERVER], check=True)
    return target


def rows(folder: Path) -> Iterator[tuple[str, str, int, str]]:
    plan = fleetplan.plan(fleetplan.Scenario.model_validate(SCENARIO))
    for engine, version in ((name, release) for name in RELEASES for release in RELEASES[name]):
        cases = dict(commands(plan, engine, version))
        if f"{engine}=={version}" == VLLM:
            paths = {"PYTHONPATH": web_server(folder), "VLLM_CACHE_ROOT": folder / "cache"}
            refusals = parsed(WRONG, **paths)
            print(*refusals, sep="\n", file=sys.stderr)
            if not all(refusals):
                sys.exit("vLLM took a command that it should refuse")
            how, faults = "parser and validation", parsed(cases, **paths)
        elif engine == "sglang":
            how, faults = "parser", parsed(cases, source(folder, engine, version))
        else:
            known = vllm_flags(source(folder, engine, version) / "vllm")
            given = ({word for word in words if word.startswith("--")} for words in cases.values())
            how, faults = "names of flags", [" ".join(flags - known) for flags in given]
        refused = [f"{name}: {fault}" for name, fault in zip(cases, faults, strict=True) if fault]
        yield f"{engine} {version}", how, len(cases), "; ".join(refused)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=Path, default=ROOT / "outputs" / "engines")
    shown, table = tee(rows(parser.parse_args().sources))
    print_table(("Release", "Checked by", "Commands", "Refused"), shown)
    sys.exit(any(refused for *_, refused in table))


if __name__ == "__main__":
    main()
