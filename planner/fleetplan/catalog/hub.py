"""Fetches a model's config, and nothing else, from the Hugging Face Hub."""

from contextlib import suppress
from pathlib import Path

from fleetplan.errors import InputError, Problem

_BY_PATH = "save its config.json and give that file as the model"


def fetch_config(model_id: str, files: tuple[str, str], hint: str) -> Path:
    """The config's place in the Hub's cache, with the sidecar beside it if there is one."""
    from huggingface_hub import errors, hf_hub_download

    config, sidecar = files
    try:
        path = hf_hub_download(model_id, config)
        with suppress(errors.EntryNotFoundError):
            hf_hub_download(model_id, sidecar)
        return Path(path)
    except errors.GatedRepoError:
        message = "is gated on Hugging Face"
        fix = f"accept its licence there and run `hf auth login`, or {_BY_PATH}"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        message, fix = "is not in the catalogue, and is private or absent on Hugging Face", hint
    except errors.RemoteEntryNotFoundError:
        message, fix = f"has no {config} on Hugging Face", "name the model it was made from"
    except Exception as error:  # each HTTP library under the client has errors of its own
        message = f"is not in the catalogue, and Hugging Face cannot be reached ({_cause(error)})"
        fix = f"{hint} Otherwise {_BY_PATH}" if hint.endswith("?") else _BY_PATH
    raise InputError(Problem(f"{model_id} {message}", fix=fix))


def _cause(error: BaseException) -> str:
    cause = error.__cause__ or error
    status = getattr(getattr(cause, "response", None), "status_code", None)
    return f"HTTP {status}" if status else type(cause).__name__
