import json
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub
import pytest
from huggingface_hub import errors

from fleetplan.catalog import find_model
from fleetplan.errors import InputError

CONFIG = {
    "model_type": "mistral",
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_attention_heads": 4,
    "vocab_size": 512,
    "max_position_embeddings": 1024,
}


def refusal(kind, status):
    return kind("refused", response=Mock(status_code=status, headers={}))


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A Hub that holds the files of `tmp_path`."""

    def download(model_id, file):
        if not (tmp_path / file).exists():
            raise refusal(errors.RemoteEntryNotFoundError, 404)
        return str(tmp_path / file)

    mock = Mock(side_effect=download)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", mock)
    return mock


def test_only_the_config_and_its_sidecar_are_fetched(hub, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    assert find_model("owner/small", Path()).quantization is None
    assert [call.args[1] for call in hub.call_args_list] == ["config.json", "hf_quant_config.json"]
    (tmp_path / "hf_quant_config.json").write_text('{"quantization": {"quant_algo": "FP8"}}')
    assert find_model("owner/small", Path()).quantization.weights == "fp8"


@pytest.mark.parametrize("name", ["meta-llama/Llama-3.3-70B-Instruct", "models/gone.json", "a b"])
def test_the_catalogue_paths_and_nonsense_never_reach_the_hub(hub, name):
    try:
        assert find_model(name, Path()).layers == 80
    except InputError as error:
        assert "exist" in str(error) or "not a model" in str(error)
    hub.assert_not_called()


@pytest.mark.parametrize(
    ("failure", "said"),
    [
        (refusal(errors.GatedRepoError, 403), "gated.*\n.*hf auth login"),
        (refusal(errors.RepositoryNotFoundError, 404), "private or absent"),
        (refusal(errors.RemoteEntryNotFoundError, 404), "has no config.json"),
        (errors.LocalEntryNotFoundError("offline"), "cannot be reached.*\n.*save its config.json"),
    ],
)
def test_each_failure_says_what_to_do(hub, failure, said):
    hub.side_effect = failure
    with pytest.raises(InputError, match=said):
        find_model("owner/small", Path())
