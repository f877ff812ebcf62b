# Written by `fleetplan calibrate`. docs/accuracy.md explains the coefficients.
format: fleetplan.profile/1
engine: vllm
version: 0.19.0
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
  layer_us: 76.6
  quantize_layer_us: 6.08
  early_step_us: 1780.0
  weight_bandwidth_share: 0.851
  bf16_compute_share: 0.658
  fp8_compute_share: 0.506
  weight_only_compute_factor: 0.82
  int4_weights_per_ns: 2840.0
  overlap_norm: 2.48
  elementwise_bytes: 46.7
  kv_bandwidth_share: 0.862
  attention_compute_share: 0.591
  fp8_attention_compute_share: 0.291
  early_fp8_tile_rows: 131.0
  all_reduce_us: 2.3
  all_reduce_multiple: 0.839
  expert_layer_us: 23.6
  expert_spread: 0.879
  expert_bandwidth_factor: 0.804
  expert_compute_factor: 0.348
  dispatch_bytes: 30.4
  sequence_us: 11.8
  prefill_launch_us: 177.0
  request_ms: 23.8
other_models_timing:
  layer_us: 62.5
  quantize_layer_us: 5.86
  early_step_us: 1730.0
  weight_bandwidth_share: 0.882
  bf16_compute_share: 0.677
  fp8_compute_share: 0.528
  weight_only_compute_factor: 0.843
  int4_weights_per_ns: 2920.0
  overlap_norm: 2.48
  elementwise_bytes: 43.0
  kv_bandwidth_share: 0.897
  attention_compute_share: 0.608
  fp8_attention_compute_share: 0.299
  early_fp8_tile_rows: 128.0
  all_reduce_us: 2.24
  all_reduce_multiple: 0.816
  expert_layer_us: 23.0
  expert_spread: 0.879
  expert_bandwidth_factor: 0.827
  expert_compute_factor: 0.358
  dispatch_bytes: 29.6
  sequence_us: 10.8
  prefill_launch_us: 172.0
  request_ms: 23.2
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
calibrated:
- gpus:
  - h100-sxm
  link: nvswitch
  architecture: dense
  weights: fp8
  kv_caches:
  - bf16
  tp:
  - 1
  pp: 1
  parameters: 8030261248
  shortest_input_tokens: 1000
  longest_input_tokens: 1000
  longest_output_tokens: 200
  points: 3
  loaded_points: 3
  margin: 0.1
