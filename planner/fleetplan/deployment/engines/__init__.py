"""What each engine is told at start-up, and what it calls its metrics."""

from fleetplan.deployment.engines import sglang, trtllm, vllm, vllm_metrics

COMMANDS = {"vllm": vllm.command, "sglang": sglang.command, "trtllm": trtllm.command}
METRICS = {"vllm": vllm_metrics.metrics, "sglang": sglang.metrics, "trtllm": trtllm.metrics}
