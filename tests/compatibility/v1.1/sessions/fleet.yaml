format: fleetplan.fleet/1
period: Q1
pools:
- name: logged+agents-1
  node_type: pair
  precision: fp8
  tp: 2
  pp: 1
  replicas: 2
  bands:
    logged: 1.0
    agents: 1.0
  engine_args:
    max_num_batched_tokens: 2048
    max_num_seqs: 512
    max_model_len: 5120
    gpu_memory_utilization: 0.92
    scheduling_policy: fcfs
    enable_prefix_caching: true
    kv_offloading_size: 128.0
    num_speculative_tokens: 2
  routing_policy: cache-aware
nodes:
  pair: 2
placement:
- node_type: pair
  count: 2
  replicas:
    logged+agents-1: 1
  zone: 0
