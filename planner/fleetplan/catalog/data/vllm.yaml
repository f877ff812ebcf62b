# Written by `fleetplan refit`. docs/accuracy.md explains the coefficients.
format: fleetplan.profile/1
engine: vllm
version: 0.35.0
max_num_batched_tokens: 8192
max_num_seqs: 1024
smaller_limits:
  chips:
  - ga100
  - ad102
  max_num_batched_tokens: 2048
  max_num_seqs: 256
reserves_output: false
mixes_prefill: true
settings:
- priority_scheduling
- long_prefill_token_threshold
- prefix_caching
- pipeline_stages
fp8_cache_tuned_in: '0.19'
scheduler_rewritten_in: '0.8'
memory:
- since: '0.7'
  budget: everything
  utilization: 0.9
  block_tokens: 16
  sampler_bytes: 37.9
  non_torch_gib: 0.13
  non_torch_parallel_gib: 0.55
  graphs_in_budget: false
  correction_gib: 0.0
- since: '0.17'
  budget: everything
  utilization: 0.9
  block_tokens: 16
  sampler_bytes: 14.4
  non_torch_gib: 0.25
  non_torch_parallel_gib: 2.1
  graphs_in_budget: false
  correction_gib: 0.0
- since: '0.21'
  budget: everything
  utilization: 0.92
  block_tokens: 16
  sampler_bytes: 14.4
  non_torch_gib: 0.25
  non_torch_parallel_gib: 2.1
  graphs_in_budget: true
  correction_gib: 0.0
- since: '0.35'
  budget: everything
  utilization: 0.92
  block_tokens: 64
  sampler_bytes: 14.4
  non_torch_gib: 0.25
  non_torch_parallel_gib: 2.1
  graphs_in_budget: true
  correction_gib: 0.0
timing:
  layer_us: 56.4
  quantize_layer_us: 5.75
  early_step_us: 1710.0
  weight_bandwidth_share: 0.898
  bf16_compute_share: 0.686
  fp8_compute_share: 0.539
  weight_only_compute_factor: 0.854
  int4_weights_per_ns: 2960.0
  overlap_norm: 2.48
  elementwise_bytes: 41.3
  kv_bandwidth_share: 0.915
  attention_compute_share: 0.616
  fp8_attention_compute_share: 0.303
  early_fp8_tile_rows: 126.0
  all_reduce_us: 2.21
  all_reduce_multiple: 0.805
  expert_layer_us: 22.7
  expert_spread: 0.879
  expert_bandwidth_factor: 0.838
  expert_compute_factor: 0.363
  dispatch_bytes: 29.2
  sequence_us: 10.4
  prefill_launch_us: 170.0
  request_ms: 22.9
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
  shortest_input_tokens: 128
  longest_input_tokens: 32000
  longest_output_tokens: 202
  points: 26
  loaded_points: 10
  margin: 0.24
- gpus:
  - a100-sxm-80
  link: nvswitch
  architecture: dense
  weights: fp8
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
  margin: 0.86
- gpus:
  - a100-sxm-80
  link: nvswitch
  architecture: dense
  weights: int4
  kv_caches:
  - bf16
  tp:
  - 1
  pp: 1
  shortest_input_tokens: 217
  longest_input_tokens: 217
  longest_output_tokens: 202
  points: 18
  loaded_points: 2
  margin: 0.18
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
  shortest_input_tokens: 128
  longest_input_tokens: 32000
  longest_output_tokens: 1024
  points: 112
  loaded_points: 102
  margin: 0.23
- gpus:
  - h100-sxm
  - h200-sxm
  link: nvswitch
  architecture: dense
  weights: fp8
  kv_caches:
  - bf16
  - fp8
  tp:
  - 1
  - 2
  - 4
  - 8
  pp: 1
  shortest_input_tokens: 922
  longest_input_tokens: 8000
  longest_output_tokens: 7373
  points: 92
  loaded_points: 84
  margin: 0.07
- gpus:
  - h100-sxm
  - h200-sxm
  link: nvswitch
  architecture: experts
  weights: mxfp4
  kv_caches:
  - bf16
  tp:
  - 1
  - 2
  - 4
  - 8
  pp: 1
  shortest_input_tokens: 922
  longest_input_tokens: 7373
  longest_output_tokens: 7373
  points: 51
  loaded_points: 51
  margin: 0.07
- gpus:
  - a100-sxm-80
  link: nvswitch
  architecture: dense
  weights: int8
  kv_caches:
  - bf16
  tp:
  - 1
  - 2
  pp: 1
  shortest_input_tokens: 256
  longest_input_tokens: 10240
  longest_output_tokens: 1536
  points: 16
  loaded_points: 0
  margin: 0.07
- gpus:
  - h100-sxm
  - h200-sxm
  link: nvswitch
  architecture: dense
  weights: int4
  kv_caches:
  - bf16
  tp:
  - 1
  pp: 1
  shortest_input_tokens: 256
  longest_input_tokens: 10240
  longest_output_tokens: 1536
  points: 8
  loaded_points: 0
  margin: 0.07
calibrated: []
