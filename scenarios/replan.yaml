# purchase.yaml a quarter later (docs/guides/replan.md). What differs is marked NEW.
version: 1
name: Support assistant
model: meta-llama/Llama-3.3-70B-Instruct
precisions: [fp8-kv8]
# These two only make the example plan in seconds. Leave them out, and the planner chooses.
tp: [2]
engine: {name: vllm, max_num_batched_tokens: 2048}
node_types:
  - name: hgx
    gpu: h100-sxm
    gpus: 8
    power_kw: 10.2
    holdings:  # NEW
      - {count: 2, offer: purchase, last_period: 2031Q1}
    offers:
      - {name: on-demand, kind: rent, price_per_gpu_hour: 3.50}
      - {name: purchase, kind: buy, purchase_price_per_node: 300k, life_quarters: 16, lead_quarters: 1}
bands:
  - name: short
    trace: requests.csv
    edges: {max_input_tokens: 2048}
    slo: {percentile: 95, ttft_ms: 1000, tpot_ms: 40}
  - name: long
    trace: requests.csv
    edges: {min_input_tokens: 2049}
    slo: {percentile: 95, ttft_ms: 3000, tpot_ms: 50}
forecast: {file: replan-forecast.csv}  # NEW
site: {price_per_kwh: 0.12, pue: 1.25}
finance: {discount_rate: 8%}
