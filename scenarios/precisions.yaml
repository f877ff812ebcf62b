# FP16 against quantised fleets (docs/guides/precisions.md). Prices and qualities are illustrative.
version: 1
name: Search assistant
model: meta-llama/Llama-3.3-70B-Instruct
precisions:
  - fp16
  - {name: fp8-kv8, quality: 0.994}
  - {name: int4, quality: 0.975}
# These two only make the example plan in seconds. Leave them out, and the planner chooses.
tp: [2, 4]
engine: {name: vllm, max_num_batched_tokens: 2048}
node_types:
  - {name: hgx, gpu: h100-sxm, gpus: 8, price_per_gpu_hour: 3.00}
bands:
  - name: answers
    peak_rps: 20
    mean_rps: 8
    input_tokens: 2048
    output_tokens: 64
    slo: {percentile: 90, ttft_ms: 1000, tpot_ms: 50}
    min_quality: 0.97
