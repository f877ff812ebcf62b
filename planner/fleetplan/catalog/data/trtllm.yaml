# Written by `fleetplan refit`. docs/accuracy.md explains the coefficients.
format: fleetplan.profile/1
engine: trtllm
version: 1.2.0
max_num_batched_tokens: 8192
max_num_seqs: 2048
reserves_output: true
mixes_prefill: true
settings:
- prefix_caching
- pipeline_stages
memory:
- since: '0.1'
  budget: cache
  utilization: 0.9
  block_tokens: 32
  sampler_bytes: 0.0
  non_torch_gib: 0.25
  non_torch_parallel_gib: 2.1
  graphs_in_budget: false
  correction_gib: 0.0
timing:
  layer_us: 63.6
  quantize_layer_us: 10.4
  early_step_us: 1000.0
  weight_bandwidth_share: 0.925
  bf16_compute_share: 0.681
  fp8_compute_share: 0.519
  weight_only_compute_factor: 0.87
  int4_weights_per_ns: 3000.0
  overlap_norm: 2.47
  elementwise_bytes: 22.3
  kv_bandwidth_share: 0.944
  attention_compute_share: 0.616
  fp8_attention_compute_share: 0.45
  early_fp8_tile_rows: 96.0
  all_reduce_us: 11.1
  all_reduce_multiple: 0.804
  expert_layer_us: 11.1
  expert_spread: 0.614
  expert_bandwidth_factor: 1.0
  expert_compute_factor: 0.693
  dispatch_bytes: 11.2
  sequence_us: 3.32
  prefill_launch_us: 165.0
  request_ms: 9.86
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
  - 8
  pp: 1
  shortest_input_tokens: 128
  longest_input_tokens: 32000
  longest_output_tokens: 2000
  points: 46
  loaded_points: 41
  margin: 0.22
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
  longest_output_tokens: 1000
  points: 212
  loaded_points: 208
  margin: 0.09
- gpus:
  - h100-sxm
  - h200-sxm
  link: nvswitch
  architecture: dense
  weights: fp8
  kv_caches:
  - fp8
  tp:
  - 1
  - 2
  - 4
  - 8
  pp: 1
  shortest_input_tokens: 128
  longest_input_tokens: 32000
  longest_output_tokens: 4096
  points: 494
  loaded_points: 474
  margin: 0.08
- gpus:
  - h100-nvl
  link: nvlink-pairs
  architecture: dense
  weights: fp8
  kv_caches:
  - fp8
  tp:
  - 2
  pp: 1
  shortest_input_tokens: 222
  longest_input_tokens: 222
  longest_output_tokens: 291
  points: 4
  loaded_points: 4
  margin: 0.26
- gpus:
  - h100-pcie
  link: pcie
  architecture: dense
  weights: fp8
  kv_caches:
  - fp8
  tp:
  - 2
  pp: 1
  shortest_input_tokens: 222
  longest_input_tokens: 222
  longest_output_tokens: 291
  points: 2
  loaded_points: 2
  margin: 0.11
- gpus:
  - h100-sxm
  - h200-sxm
  link: nvswitch
  architecture: experts
  weights: fp8
  kv_caches:
  - fp8
  tp:
  - 4
  - 8
  pp: 1
  shortest_input_tokens: 128
  longest_input_tokens: 4000
  longest_output_tokens: 1000
  points: 127
  loaded_points: 127
  margin: 0.07
- gpus:
  - l40s
  link: pcie
  architecture: dense
  weights: bf16
  kv_caches:
  - bf16
  tp:
  - 1
  pp: 1
  shortest_input_tokens: 1000
  longest_input_tokens: 1000
  longest_output_tokens: 1000
  points: 7
  loaded_points: 6
  margin: 0.07
- gpus:
  - l40s
  link: pcie
  architecture: dense
  weights: fp8
  kv_caches:
  - fp8
  tp:
  - 1
  pp: 1
  shortest_input_tokens: 200
  longest_input_tokens: 20000
  longest_output_tokens: 2000
  points: 33
  loaded_points: 28
  margin: 0.07
calibrated: []
