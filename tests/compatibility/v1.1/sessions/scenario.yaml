version: 1
name: Sessions, a log and drafts, stored with release 1.1
model: meta-llama/Llama-3.3-70B-Instruct
engine:
  name: vllm
  max_num_batched_tokens: 2048
  speculative: {method: draft-model, draft_tokens: [2], acceptance_length: 2.4, acceptance_draft_tokens: 3, checkpoint: example/drafter, model: meta-llama/Llama-3.1-8B-Instruct}
precisions: [fp8]
tp: [2]
node_types:
  - {name: pair, gpu: h100-sxm, gpus: 2, price_per_gpu_hour: 3, host_cache_gib: 128}
bands:
  - name: agents
    peak_concurrent_users: 10
    think_time_s: {p50: 2, p90: 8, max: 60}
    input_tokens: 1000
    output_tokens: 16
    session: {turns: {p50: 4, p90: 8}, added_tokens: {p50: 200, p95: 600}, max_tokens: 8000}
    acceptance_length: 2.8
    slo: {percentile: 90, ttft_ms: 1000}
  - name: logged
    trace: {file: requests.csv, id_column: id, session_column: thread, counts: per-request, cached_tokens: inside, reasoning_tokens: inside, rest_of_total: ignore, requests: served}
    slo_window_s: all
    prefix_hit_rate: auto
    slo: {percentile: 90, ttft_ms: 1000}
routing: {policy: cache-aware}
