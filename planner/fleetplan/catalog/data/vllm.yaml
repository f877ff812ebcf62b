format: fleetplan.profile/1
engine: vllm
version: 0.35.0
max_num_batched_tokens: 8192
max_num_seqs: 1024
reserves_output: false
mixes_prefill: true
memory:
- {since: '0.7', budget: everything, utilization: 0.9, block_tokens: 16, sampler_bytes: 37.9, non_torch_gib: 0.13, non_torch_parallel_gib: 0.55, graphs_in_budget: false}
- {since: '0.17', budget: everything, utilization: 0.9, block_tokens: 16, sampler_bytes: 14.4, non_torch_gib: 0.25, non_torch_parallel_gib: 2.1, graphs_in_budget: false}
- {since: '0.21', budget: everything, utilization: 0.92, block_tokens: 16, sampler_bytes: 14.4, non_torch_gib: 0.25, non_torch_parallel_gib: 2.1, graphs_in_budget: true}
- {since: '0.35', budget: everything, utilization: 0.92, block_tokens: 64, sampler_bytes: 14.4, non_torch_gib: 0.25, non_torch_parallel_gib: 2.1, graphs_in_budget: true}
timing: {layer_us: 12, weight_bandwidth_share: 0.67, bf16_compute_share: 0.65, fp8_compute_share: 0.65, overlap_norm: 1.2, elementwise_bytes: 7, kv_bandwidth_share: 0.95, attention_compute_share: 0.75, all_reduce_us: 9, sequence_us: 24, request_ms: 35}
