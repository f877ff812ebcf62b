format: fleetplan.fleet/1
period: 2027Q1
pools:
  - name: all
    node_type: pair
    precision: small
    tp: 1
    replicas: 6
    bands: {chat: 1, documents: 1}
    engine_args: {max_num_batched_tokens: 2048, max_num_seqs: 256, max_model_len: 16384}
nodes: {pair: 3}
placement:
  - {node_type: pair, count: 3, replicas: {all: 2}}
