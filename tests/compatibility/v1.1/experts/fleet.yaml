format: fleetplan.fleet/1
period: Q1
pools:
- name: chat-1
  node_type: hgx
  precision: fp8
  tp: 8
  pp: 1
  ep: 16
  replicas: 2
  bands:
    chat: 1.0
  engine_args:
    max_num_batched_tokens: 2048
    max_num_seqs: 1024
    max_model_len: 2048
    gpu_memory_utilization: 0.92
    scheduling_policy: fcfs
    enable_prefix_caching: false
  routing_policy: round-robin
nodes:
  hgx: 4
placement:
- node_type: hgx
  count: 4
  replicas:
    chat-1: 1
  zone: 0
  nodes_per_replica: 2
