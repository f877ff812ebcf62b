format: fleetplan.profile/1
engine: sglang
version: 0.5.10
max_num_batched_tokens: 8192
max_num_seqs: 2048
reserves_output: false
mixes_prefill: false
memory:
- {since: '0.4', budget: weights-and-cache, utilization: 0.88, block_tokens: 1, sampler_bytes: 0, non_torch_gib: 0.25, non_torch_parallel_gib: 2.1, graphs_in_budget: false}
timing: {layer_us: 12, weight_bandwidth_share: 0.67, bf16_compute_share: 0.65, fp8_compute_share: 0.65, overlap_norm: 1.2, elementwise_bytes: 7, kv_bandwidth_share: 0.95, attention_compute_share: 0.75, all_reduce_us: 9, sequence_us: 24, request_ms: 35}
