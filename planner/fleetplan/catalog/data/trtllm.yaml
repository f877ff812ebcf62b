format: fleetplan.profile/1
engine: trtllm
version: 1.2.0
max_num_batched_tokens: 8192
max_num_seqs: 2048
reserves_output: true
mixes_prefill: true
memory:
- {since: '0.1', budget: cache, utilization: 0.9, block_tokens: 32, sampler_bytes: 0, non_torch_gib: 0.25, non_torch_parallel_gib: 2.1, graphs_in_budget: false}
timing: {layer_us: 44, weight_bandwidth_share: 0.75, bf16_compute_share: 0.75, fp8_compute_share: 0.65, overlap_norm: 1.55, elementwise_bytes: 62, kv_bandwidth_share: 0.95, attention_compute_share: 0.75, all_reduce_us: 5, sequence_us: 9, request_ms: 4}
