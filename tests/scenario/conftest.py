import pytest

from fleetplan.scenario import load_scenario

SCENARIO = """\
version: 1
model: meta-llama/Llama-3.3-70B-Instruct
precisions: [fp16, fp8]
node_types:
  - {name: hgx, gpu: h100-sxm, gpus: 8, price_per_gpu_hour: 3}
bands:
  - {name: chat, peak_rps: 20, input_tokens: 600, output_tokens: 200, slo: {ttft_ms: 500}}
  - {name: rag, peak_rps: 6, input_tokens: 4000, output_tokens: 320, slo: {ttft_ms: 2000}}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("scenario")


@pytest.fixture(scope="module")
def load(folder):
    """Loads a small scenario with overrides, after replacing pieces of its text."""

    def load(*overrides, replacing=None, adding=""):
        text = SCENARIO + adding
        for old, new in (replacing or {}).items():
            assert old in text
            text = text.replace(old, new, 1)
        (folder / "scenario.yaml").write_text(text, encoding="utf-8")
        return load_scenario(folder / "scenario.yaml", overrides)

    return load
