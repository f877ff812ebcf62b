# Written by `fleetplan refit`. docs/accuracy.md explains the coefficients.
format: fleetplan.profile/1
engine: sglang
version: 0.5.10
max_num_batched_tokens: 8192
max_num_seqs: 2048
reserves_output: false
mixes_prefill: false
settings:
- priority_scheduling
- prefix_caching
- pipeline_stages
memory:
- since: '0.4'
  budget: weights-and-cache
  utilization: 0.88
  block_tokens: 1
  sampler_bytes: 0.0
  non_torch_gib: 0.25
  non_torch_parallel_gib: 2.1
  graphs_in_budget: false
  correction_gib: 0.0
timing:
  layer_us: 48.5
  quantize_layer_us: 12.1
  early_step_us: 1000.0
  weight_bandwidth_share: 0.925
  bf16_compute_share: 0.73
  fp8_compute_share: 0.484
  weight_only_compute_factor: 0.87
  int4_weights_per_ns: 3000.0
  overlap_norm: 2.5
  elementwise_bytes: 31.3
  kv_bandwidth_share: 0.915
  attention_compute_share: 0.619
  fp8_attention_compute_share: 0.31
  early_fp8_tile_rows: 96.0
  all_reduce_us: 2.28
  all_reduce_multiple: 0.979
  expert_layer_us: 20.0
  expert_spread: 0.8
  expert_bandwidth_factor: 0.9
  expert_compute_factor: 0.7
  dispatch_bytes: 12.0
  sequence_us: 23.3
  prefill_launch_us: 200.0
  request_ms: 15.5
published:
- gpus:
  - a100-sxm-80
  link: nvswitch
  architecture: dense
  weights: bf16
  kv_caches:
  - bf16
  tp:
  - 1
  pp: 1
  shortest_input_tokens: 217
  longest_input_tokens: 217
  longest_output_tokens: 202
  points: 2
  loaded_points: 2
  margin: 0.39
- gpus:
  - h100-sxm
  - h200-sxm
  link: nvswitch
  architecture: dense
  weights: bf16
  kv_caches:
  - bf16
  tp:
  - 1
  - 2
  - 4
  - 8
  pp: 1
  shortest_input_tokens: 217
  longest_input_tokens: 4096
  longest_output_tokens: 512
  points: 87
  loaded_points: 87
  margin: 0.07
- gpus:
  - h100-sxm
  - h200-sxm
  link: nvswitch
  architecture: dense
  weights: fp8
  kv_caches:
  - bf16
  tp:
  - 1
  - 2
  - 4
  - 8
  pp: 1
  shortest_input_tokens: 128
  longest_input_tokens: 32000
  longest_output_tokens: 2000
  points: 52
  loaded_points: 52
  margin: 0.44
calibrated: []
