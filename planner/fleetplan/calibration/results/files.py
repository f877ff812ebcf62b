"""Reads a benchmark tool's file, knowing the tool and the form by what it holds."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import yaml

from fleetplan.calibration.results.aiperf import is_aiperf_export, read_aiperf
from fleetplan.calibration.results.bench_serve import read_bench_serve
from fleetplan.calibration.results.console import console_results, is_console_summary
from fleetplan.calibration.results.guidellm import read_guidellm
from fleetplan.calibration.results.inference_perf import read_inference_perf
from fleetplan.calibration.results.run import BenchmarkRun, Json
from fleetplan.calibration.results.sheets import Placed, sheet_results
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.grids import read_grids
from fleetplan.inputs.refusal import BadValueError
from fleetplan.inputs.text import read_text
from fleetplan.units import MIB

LARGEST_RESULT_BYTES = 512 * MIB  # GuideLLM keeps every prompt
TOOLS = "vllm bench serve, SGLang, GuideLLM, AIPerf, GenAI-Perf or inference-perf"
_NEXT_DOCUMENT = re.compile(r"\S")
_AS_WRITTEN = "use the file as the tool wrote it"


def result_text(path: Path) -> str:
    """Empty for a workbook."""
    return "" if path.suffix.lower() == ".xlsx" else read_text(path, LARGEST_RESULT_BYTES)


def read_runs(path: Path) -> list[BenchmarkRun]:
    if (runs := runs_in(path, result_text(path))) is None:
        raise _not_a_result(path, None)
    return runs


def runs_in(path: Path, text: str) -> list[BenchmarkRun] | None:
    """None for a table or plain text that none of the tools wrote."""
    with _explained(path, None):
        if (results := _results(path, text)) is None:
            return None
    runs = list[BenchmarkRun]()
    for line, result in results:
        place = line if len(results) > 1 else None
        with _explained(path, place):
            runs += [replace(run, line=place) for run in _runs(result, path, place)]
    return runs


def _results(path: Path, text: str) -> list[Placed] | None:
    if re.match(r'\s*(\[\s*)?\{\s*["}]', text):
        return list(_json_documents(text))
    if is_console_summary(text):
        return list(console_results(text))
    if re.search(r"^benchmarks:", text, re.MULTILINE):  # GuideLLM's report as YAML
        return [(None, yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))]
    return next(filter(None, map(sheet_results, read_grids(path))), None)


def _json_documents(text: str) -> Iterator[Placed]:
    """One document, a list of them, or one after another as a tool appends them."""
    decoder, position = json.JSONDecoder(), 0
    while start := _NEXT_DOCUMENT.search(text, position):
        document, position = decoder.raw_decode(text, start.start())
        if isinstance(document, list):
            yield from ((None, each) for each in document)
        else:
            yield text.count("\n", 0, start.start()) + 1, document


def _runs(result: Json, path: Path, line: int | None) -> Iterable[BenchmarkRun]:
    if "benchmarks" in result:
        return read_guidellm(result)
    if "successes" in result:
        return [read_inference_perf(result, path)]
    if is_aiperf_export(result):
        return [read_aiperf(result)]
    if "total_input_tokens" in result or "completed" in result:
        return [read_bench_serve(result)]
    raise _not_a_result(path, line)


def _not_a_result(path: Path, line: int | None) -> InputError:
    fix = "name the summary of a run, and not its file of single requests"
    return InputError(Problem(f"is not a result of {TOOLS}", str(path), line, fix=fix))


@contextmanager
def _explained(path: Path, line: int | None) -> Iterator[None]:
    """Turns what a damaged result raises into a problem that has a place."""
    try:
        yield
    except json.JSONDecodeError as error:
        message, fix = f"is not JSON: {error.msg}", "check that the run finished"
        line = error.lineno
    except yaml.YAMLError as error:
        message, fix = f"is not plain YAML: {' '.join(str(error).split())}", "use the JSON report"
    except BadValueError as error:
        message, fix = error.message, error.fix or _AS_WRITTEN
    except KeyError as error:
        message, fix = f"has no {error.args[0]}", "use the whole result"
    except ZeroDivisionError:
        message, fix = "holds no completed request", "run it again"
    except (TypeError, ValueError, AttributeError, RecursionError, OverflowError) as error:
        message, fix = f"holds a value of the wrong kind ({error})", _AS_WRITTEN
    else:
        return
    raise InputError(Problem(message, str(path), line, fix=fix))
