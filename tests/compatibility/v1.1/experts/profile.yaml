# Written by `fleetplan calibrate`. docs/accuracy.md explains the coefficients.
format: fleetplan.profile/1
engine: vllm
version: 0.35.0
max_num_batched_tokens: 8192
max_num_seqs: 1024
smaller_limits:
  chips:
  - ga100
  - ad102
  under_gib: 70
  max_num_batched_tokens: 2048
  max_num_seqs: 256
larger_limits:
  since: '0.28'
  from_gib: 160
  max_num_batched_tokens: 16384
  max_num_seqs: 1024
earlier_limits:
- before: 0.6.5
  max_num_batched_tokens: 512
  max_num_seqs: 256
  unchunked_context_tokens: 32768
- before: '0.8'
  max_num_batched_tokens: 2048
  max_num_seqs: 256
  unchunked_context_tokens: 32768
reserves_output: false
mixes_prefill: true
settings:
- priority_scheduling
- long_prefill_token_threshold
- prefix_caching
- pipeline_stages
fp8_cache_tuned_in: '0.19'
fine_experts_tuned_in: '0.17'
scheduler_rewritten_in: '0.8'
asynchronous_since: '0.14'
largest_graph_tokens: 512
memory:
- since: '0.7'
  budget: everything
  utilization: 0.9
  derives_utilization: false
  block_tokens: 16
  sampler_bytes: 37.9
  non_torch_gib: 0.13
  non_torch_parallel_gib: 1.55
  graphs_in_budget: false
  correction_gib: 0.0
- since: '0.11'
  budget: everything
  utilization: 0.9
  derives_utilization: false
  block_tokens: 16
  sampler_bytes: 37.9
  non_torch_gib: 0.13
  non_torch_parallel_gib: 0.55
  graphs_in_budget: false
  correction_gib: 0.0
- since: '0.17'
  budget: everything
  utilization: 0.9
  derives_utilization: false
  block_tokens: 16
  sampler_bytes: 14.4
  non_torch_gib: 0.25
  non_torch_parallel_gib: 2.1
  graphs_in_budget: false
  correction_gib: 0.0
- since: '0.20'
  budget: everything
  utilization: 0.92
  derives_utilization: false
  block_tokens: 16
  sampler_bytes: 14.4
  non_torch_gib: 0.25
  non_torch_parallel_gib: 2.1
  graphs_in_budget: true
  correction_gib: 0.0
- since: '0.34'
  budget: everything
  utilization: 0.92
  derives_utilization: false
  block_tokens: 64
  sampler_bytes: 14.4
  non_torch_gib: 0.25
  non_torch_parallel_gib: 2.1
  graphs_in_budget: true
  correction_gib: 0.0
timing:
  step_us: 474.0
  layer_us: 46.7
  quantize_layer_us: 7.08
  early_step_us: 2120.0
  scheduling_us: 421.0
  scheduling_sequence_us: 10.6
  weight_bandwidth_share: 0.883
  bf16_compute_share: 0.691
  fp8_compute_share: 0.527
  int8_compute_share: 0.607
  fp8_empty_row_multiple: 1.86
  weight_only_compute_factor: 0.846
  int4_weights_per_ns: 2880.0
  int4_expert_weights_per_ns: 5890.0
  overlap_norm: 2.49
  elementwise_bytes: 37.5
  kv_bandwidth_share: 0.898
  attention_compute_share: 0.602
  fp8_attention_compute_share: 0.306
  early_fp8_tile_rows: 124.0
  all_reduce_us: 2.4
  all_reduce_multiple: 0.84
  expert_layer_us: 23.2
  expert_spread: 0.969
  expert_bandwidth_factor: 0.907
  expert_compute_factor: 0.59
  weight_only_expert_factor: 0.504
  dispatch_bytes: 20.5
  sequence_us: 10.6
  sampling_bytes: 188.0
  prefill_launch_us: 242.0
  request_ms: 13.7
  expert_skew: 0.666
  fine_experts_multiple: 1.7
  early_fine_experts_us: 76.5
  latent_layer_us: 33.8
  indexer_layer_us: 58.9
  eager_layer_us: 1030.0
  nvfp4_bandwidth_factor: 0.75
  nvfp4_compute_factor: 0.88
  blackwell_layer_multiple: 0.912
  blackwell_all_reduce_multiple: 1.21
  blackwell_bandwidth_factor: 0.872
  blackwell_compute_factor: 0.847
other_models_timing:
  step_us: 465.0
  layer_us: 44.5
  quantize_layer_us: 6.95
  early_step_us: 2090.0
  scheduling_us: 416.0
  scheduling_sequence_us: 10.5
  weight_bandwidth_share: 0.9
  bf16_compute_share: 0.7
  fp8_compute_share: 0.534
  int8_compute_share: 0.614
  fp8_empty_row_multiple: 1.84
  weight_only_compute_factor: 0.857
  int4_weights_per_ns: 2910.0
  int4_expert_weights_per_ns: 5960.0
  overlap_norm: 2.49
  elementwise_bytes: 36.8
  kv_bandwidth_share: 0.909
  attention_compute_share: 0.609
  fp8_attention_compute_share: 0.31
  early_fp8_tile_rows: 123.0
  all_reduce_us: 2.37
  all_reduce_multiple: 0.817
  expert_layer_us: 22.3
  expert_spread: 0.966
  expert_bandwidth_factor: 0.924
  expert_compute_factor: 0.597
  weight_only_expert_factor: 0.51
  dispatch_bytes: 20.2
  sequence_us: 10.5
  sampling_bytes: 185.0
  prefill_launch_us: 237.0
  request_ms: 13.5
  expert_skew: 0.666
  fine_experts_multiple: 1.63
  early_fine_experts_us: 75.6
  latent_layer_us: 32.5
  indexer_layer_us: 58.2
  eager_layer_us: 994.0
  nvfp4_bandwidth_factor: 0.759
  nvfp4_compute_factor: 0.891
  blackwell_layer_multiple: 0.901
  blackwell_all_reduce_multiple: 1.2
  blackwell_bandwidth_factor: 0.883
  blackwell_compute_factor: 0.858
shared_margin:
  light: 0.07
  token_us: 6.9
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
  - 2
  pp: 1
  shortest_input_tokens: 128
  longest_input_tokens: 32000
  longest_output_tokens: 1536
  points: 26
  loaded_points: 0
  margin: 0.0
  reach:
    least_budget_tokens: 2048
    least_cache_gib: 10.0
    most_sequences: 5.0
    most_saturation: 0.8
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
  loaded_points: 0
  margin: 0.0
  reach:
    least_budget_tokens: 2048
    least_cache_gib: 10.0
    most_sequences: 5.0
    most_saturation: 0.8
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
  longest_input_tokens: 10240
  longest_output_tokens: 1536
  points: 18
  loaded_points: 0
  margin: 0.0
  reach:
    least_budget_tokens: 2048
    least_cache_gib: 10.0
    most_sequences: 5.0
    most_saturation: 0.8
- gpus:
  - h100-sxm
  - h200-sxm
  link: nvswitch
  architecture: dense
  weights: bf16
  kv_caches:
  - bf16
  - fp8
  tp:
  - 1
  - 2
  - 4
  - 8
  pp: 1
  shortest_input_tokens: 64
  longest_input_tokens: 20000
  longest_output_tokens: 4121
  points: 305
  loaded_points: 216
  margin: 0.0
  reach:
    least_budget_tokens: 1024
    least_cache_gib: 10.0
    most_sequences: 421.0
    most_saturation: 0.91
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
  points: 93
  loaded_points: 84
  margin: 0.0
  reach:
    least_budget_tokens: 1024
    least_cache_gib: 10.0
    most_sequences: 421.0
    most_saturation: 0.91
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
  margin: 0.0
  reach:
    least_budget_tokens: 1024
    least_cache_gib: 10.0
    most_sequences: 421.0
    most_saturation: 0.91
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
  margin: 0.0
  reach:
    least_budget_tokens: 2048
    least_cache_gib: 10.0
    most_sequences: 5.0
    most_saturation: 0.8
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
  margin: 0.0
  reach:
    least_budget_tokens: 1024
    least_cache_gib: 10.0
    most_sequences: 421.0
    most_saturation: 0.91
- gpus:
  - h100-nvl
  link: nvlink-pairs
  architecture: dense
  weights: bf16
  kv_caches:
  - bf16
  tp:
  - 1
  pp: 1
  shortest_input_tokens: 512
  longest_input_tokens: 512
  longest_output_tokens: 256
  points: 3
  loaded_points: 2
  margin: 0.0
  reach:
    least_budget_tokens: 1024
    least_cache_gib: 10.0
    most_sequences: 421.0
    most_saturation: 0.91
- gpus:
  - h100-nvl
  link: nvlink-pairs
  architecture: dense
  weights: fp8
  kv_caches:
  - bf16
  tp:
  - 1
  pp: 1
  shortest_input_tokens: 512
  longest_input_tokens: 512
  longest_output_tokens: 256
  points: 3
  loaded_points: 2
  margin: 0.0
  reach:
    least_budget_tokens: 1024
    least_cache_gib: 10.0
    most_sequences: 421.0
    most_saturation: 0.91
- gpus:
  - h100-nvl
  link: nvlink-pairs
  architecture: experts
  weights: bf16
  kv_caches:
  - bf16
  tp:
  - 2
  pp: 1
  shortest_input_tokens: 512
  longest_input_tokens: 512
  longest_output_tokens: 256
  points: 2
  loaded_points: 2
  margin: 0.0
  reach:
    least_budget_tokens: 1024
    least_cache_gib: 10.0
    most_sequences: 421.0
    most_saturation: 0.91
- gpus:
  - h100-nvl
  link: nvlink-pairs
  architecture: experts
  weights: fp8
  kv_caches:
  - bf16
  tp:
  - 2
  pp: 1
  shortest_input_tokens: 512
  longest_input_tokens: 512
  longest_output_tokens: 256
  points: 4
  loaded_points: 4
  margin: 0.0
  reach:
    least_budget_tokens: 1024
    least_cache_gib: 10.0
    most_sequences: 421.0
    most_saturation: 0.91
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
  shortest_input_tokens: 4000
  longest_input_tokens: 4000
  longest_output_tokens: 200
  points: 8
  loaded_points: 8
  margin: 0.0
  reach:
    least_budget_tokens: 512
    least_cache_gib: 10.0
    most_sequences: 40.0
    most_saturation: 0.8
published_later:
- gpus:
  - b200-sxm
  link: nvswitch
  architecture: dense
  weights: fp8
  kv_caches:
  - fp8
  tp:
  - 1
  - 4
  - 8
  pp: 1
  shortest_input_tokens: 922
  longest_input_tokens: 7373
  longest_output_tokens: 7373
  points: 45
  loaded_points: 45
  margin: 0.0
  reach:
    least_budget_tokens: 16384
    least_cache_gib: 10.0
    most_sequences: 80.0
    most_saturation: 0.8
- gpus:
  - b200-sxm
  link: nvswitch
  architecture: dense
  weights: nvfp4
  kv_caches:
  - fp8
  tp:
  - 1
  - 2
  - 8
  pp: 1
  shortest_input_tokens: 922
  longest_input_tokens: 7373
  longest_output_tokens: 7373
  points: 45
  loaded_points: 45
  margin: 0.0
  reach:
    least_budget_tokens: 16384
    least_cache_gib: 10.0
    most_sequences: 80.0
    most_saturation: 0.8
calibrated:
- gpus:
  - h100-sxm
  link: nvswitch
  architecture: latent attention
  weights: fp8
  kv_caches:
  - bf16
  tp:
  - 8
  pp: 1
  ep: 16
  ranks: 2
  fabric: infiniband
  parameters: 671026404352
  shortest_input_tokens: 1000
  longest_input_tokens: 1000
  longest_output_tokens: 50
  points: 3
  loaded_points: 3
  margin: 0.1
  reach:
    least_budget_tokens: 8192
    least_cache_gib: 10.0
    most_sequences: 40.0
    most_saturation: 0.8
