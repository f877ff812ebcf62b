"""`fleetplan size`, on a small model."""

import json
import re
import shlex
from pathlib import Path

import pytest

import fleetplan
from fleetplan.plans.audit import audit

ROOT = Path(__file__).parents[2]
TRAFFIC = {"rps": 30, "input_tokens": "2k", "output_tokens": 16}
LINE = ("size", "llama 3.1 8b", "--rps", 30, "--input-tokens", "2k", "--output-tokens", 16)
QUICK = (*LINE, "--gpus-per-server", 1, "--percentile", 90)


def cells(text, label):
    line = next(line for line in text.splitlines() if line.startswith(label))
    return re.split(r"\s{2,}", line)[1:]


def fleet_of(plan):
    (period,) = plan.periods
    return period.nodes, [(p.precision, p.tp, p.replicas, p.engine_args) for p in period.pools]


def test_the_readme_shows_the_real_answer(cli):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    command, shown = re.search(r"\$ fleetplan (size .*)\n((?s:.*?))```", readme).groups()
    assert cli(*shlex.split(command)).out == shown


def test_the_costs_are_those_worked_by_hand(cli):
    out = cli(*QUICK, "--price-per-gpu-hour", 2, "--mean-rps", 10).out
    servers = [int(cell) for cell in cells(out, "Servers")]
    monthly = [count * 2 * 730 for count in servers]
    millions = 10 * 2016 * 730 * 3600 / 1e6
    assert len(servers) == 2
    assert cells(out, "Cost a month") == [f"${cost:,}" for cost in monthly]
    shown = [float(cell[1:]) for cell in cells(out, "Cost a million")]
    assert shown == pytest.approx([cost / millions for cost in monthly], abs=0.005)
    assert "assumed price" not in out and "--price-per-gpu-hour" not in out


def test_all_that_is_assumed_is_shown_with_its_flag_in_30_lines(cli):
    out, flags = cli(*LINE, "-o", "job.yaml").out, cli("size", "--help").out
    of_the_job = flags.partition("--ttft-ms")[2].partition("-o, --output")[0]
    # A fabric is named only to those whose model needs several servers.
    unshown = {"--tpot-ms", "--fabric"}
    expected = {"--ttft-ms", *re.findall(r"(?m)^  (--[\w-]+)", of_the_job)} - unshown
    assert set(re.findall(r"--[\w-]+", out)) == expected
    assert len(out.splitlines()) <= 30 and "at an assumed price" in out


def test_each_column_is_a_replayed_plan_that_survives_a_failure():
    sizing = fleetplan.size("llama 3.1 8b", **TRAFFIC, gpus_per_server=1, percentile=90)
    assert list(sizing.by_precision) == ["fp16", "fp8"]
    for name, plan in sizing.by_precision.items():
        (pool,) = plan.periods[0].pools
        assert (pool.precision, pool.replicas_alive, audit(plan)) == (name, pool.replicas - 1, [])
        assert fleetplan.verify(plan, seed=1).passed
    assert sizing.plan.cost.total == min(sized.cost.total for sized in sizing.by_precision.values())


@pytest.mark.parametrize("more", [(), ("--precision", "fp8", "--servers-down", 0, "--tpot-ms", 30)])
def test_the_saved_scenario_plans_to_the_same_fleet(cli, more):
    printed = json.loads(cli(*QUICK, *more, "--json", "-o", "new/job.yaml").out)
    sized, planned = fleetplan.Plan.model_validate(printed), fleetplan.plan("new/job.yaml")
    assert (planned.scenario, fleet_of(planned)) == (sized.scenario, fleet_of(sized))


def test_only_its_own_unedited_file_is_replaced(cli):
    assert cli(*QUICK, "-o", "job.yaml").code == 0
    assert cli(*QUICK, "--mean-rps", 5, "-o", "job.yaml").code == 0
    edited = Path("job.yaml").read_text().replace("mean_rps: 5", "mean_rps: 6")
    Path("job.yaml").write_text(edited)
    outcome = cli(*QUICK, "-o", "job.yaml")
    assert (outcome.code, Path("job.yaml").read_text()) == (2, edited)


def test_a_config_file_is_found_from_the_saved_scenario(cli):
    config = {"model_type": "llama", "num_hidden_layers": 4, "hidden_size": 1024}
    config |= {"intermediate_size": 4096, "num_attention_heads": 8, "vocab_size": 32000}
    Path("my: model").mkdir()
    Path("my: model/config.json").write_text(json.dumps(config | {"max_position_embeddings": 4032}))
    assert cli("size", "my: model", *QUICK[2:], "-o", "jobs/job.yaml").code == 0
    scenario = fleetplan.load_scenario("jobs/job.yaml")
    band = scenario.bands[0]
    assert (scenario.model.layers, band.input_tokens.max, band.output_tokens.max) == (4, 4000, 32)


def test_its_terms_are_explained_and_the_usual_lengths_are_given(cli):
    """A log-normal with a cv of 0.8 has a sigma of 0.703, so its ninth decile is 6.07 times its
    first. Its median is 0.78 of its mean, or a little more once it is clipped."""
    out = cli(*QUICK).out
    assert "1 H100 GPU (card type h100-sxm)" in out
    assert "16 bits (fp16) and 8 bits (fp8), on the software vllm" in out
    ends = re.search(r"most are ([\d,]+) to ([\d,]+) tokens in", out).groups()
    assert [int(end.replace(",", "")) for end in ends] == pytest.approx([634, 3846], rel=0.03)
    assert not re.search("weight|of their mean|slower by", out)


def test_idle_gpus_are_pointed_out(cli):
    assert "stand idle" in cli(*LINE).out
    assert "stand idle" not in cli(*QUICK).out


def test_with_no_fleet_it_says_why_in_plain_words(cli):
    outcome = cli(*QUICK, "--ttft-ms", 5)
    assert outcome.code == 3 and outcome.out.startswith("No fleet can serve")
    assert "limit of 5 ms to the first token" in outcome.out and "--ttft-ms" in outcome.out
    assert not re.search("TTFT|TP1|traffic cannot", outcome.out)


@pytest.mark.parametrize(
    "bad",
    [
        ("--rps", "lots"),
        ("--rps", "2M"),
        ("--input-tokens", 0),
        ("--input-tokens", "200k"),
        ("--ttft-ms", "1 parsec"),
        ("--percentile", 0.95),
        ("--mean-rps", 31),
        ("--tokens-per-second", 20, "--tpot-ms", 50),
        ("--precision", "fp7"),
        ("--precision", "fp8,fp8"),
        ("--precision", "fp16,fp8,int8,int4,mxfp4"),
        ("--gpu", "abacus"),
        ("--gpus-per-server", 99),
        ("--price-per-gpu-hour", 0),
        ("--price-per-gpu-hour", 350),
        ("--arrival-cv", 1000),
        ("--servers-down", -1),
        ("--engine", "steam"),
        ("-o", "job.txt"),
    ],
)
def test_an_error_names_its_flag(cli, bad):
    outcome = cli(*LINE, *bad)
    assert outcome.code == 2 and outcome.err.startswith(f"error: {bad[0]}: ")


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    import numba

    from fleetplan.cli.progress import COMPILING, announcing_compilation

    double = numba.njit(lambda x: 2 * x)
    for expected in (f"{COMPILING}\n", ""):
        with announcing_compilation():
            assert (double(1), double(1.5)) == (2, 3)
        assert capsys.readouterr().err == expected


def test_help_leads_with_size_and_hides_refit(cli):
    listed = re.findall(r"(?m)^  (\w+)  ", cli("--help").out)
    assert listed[:3] == ["size", "init", "plan"] and "refit" not in listed
    assert cli("refit", "--help").code == 0


def test_a_model_that_fits_no_server_is_told_of_the_fabric(cli):
    result = cli("size", "DeepSeek-R1", *LINE[2:])
    assert result.code and "give --fabric" in result.out + result.err
