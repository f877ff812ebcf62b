"""Small scenarios that speculate."""

from small_fleets import small_scenario

# An 8B model takes about 5 ms a step even when it is idle, so this limit leaves a small batch.
TIGHT = {"peak_rps": 60, "input_tokens": 256, "output_tokens": 128}
TIGHT["slo"] = {"percentile": 90, "ttft_ms": 500, "tpot_ms": 5.5}


def drafting_scenario(*bands, engine=(), values=(), **speculative):
    """Each band is what it changes of TIGHT."""
    drafter = {"method": "eagle3", "draft_tokens": [0, 3], "acceptance_length": 3} | speculative
    settings = {"max_num_batched_tokens": 2048, "speculative": drafter} | dict(engine)
    values = {"engine": settings, "resilience": {"lose": "none"}} | dict(values)
    return small_scenario(*(TIGHT | band for band in bands or [{}]), **values)
