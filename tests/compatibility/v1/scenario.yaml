version: 1
name: Stored with version 1
currency: EUR
model: meta-llama/Llama-3.1-8B-Instruct
engine: {name: vllm, version: "0.19.0", profile: profile.yaml, gpu_memory_utilization: 0.9, max_model_len: 16384, max_num_batched_tokens: 2048}
precisions:
  - fp16
  - {name: small, weights: fp8, kv_cache: fp8, quality: 0.995, checkpoint: example/llama-8b-fp8}
tp: [1]
node_types:
  - {name: pair, gpu: h100-sxm, gpus: 2, price_per_gpu_hour: 3.00, max_nodes: 20}
  - name: nvl
    gpu: h100-nvl
    gpus: 2
    link: nvlink-pairs
    power_kw: 1.6
    holdings:
      - {count: 2}
      - {count: 1, offer: half-year, last_period: 2027Q1}
    offers:
      - {name: half-year, kind: reserve, price_per_node_month: 3000, term_quarters: 2, upfront_per_node: 500}
      - {name: purchase, kind: buy, purchase_price_per_node: 70000, life_quarters: 16, lead_quarters: 1, resale_per_node: 5000, upkeep_per_node_month: 100}
bands:
  - name: chat
    peak_rps: 60
    mean_rps: 20
    input_tokens: {p50: 400, p95: 1500, max: 4096}
    output_tokens: 32
    arrival_cv: 1.2
    prefix_hit_rate: 0.2
    ttft_overhead_ms: 20
    slo: [{percentile: 90, ttft_ms: 400, tpot_ms: 40}, {percentile: 50, e2e_ms: 2000}]
    min_quality: 0.99
  - name: documents
    requests_per_day: 100000
    peak_to_mean: 3
    input_tokens: {mean: 6000, cv: 0.3, max: 12000}
    output_tokens: 32
    growth_per_quarter: 0.5
    slo: {percentile: 90, ttft_ms: 2000}
forecast: {start: 2027Q1, quarters: 2, growth_per_quarter: 0.25}
futures:
  - {name: low, probability: 0.25, demand_factor: 0.7}
  - {name: base, probability: 0.5}
  - {name: high, probability: 0.25, extra_growth_per_quarter: 0.5}
resilience: {lose: node, count: 1}
headroom: {performance: auto, demand: 0.05}
site: {price_per_kwh: 0.12, pue: 1.25, max_kw: 40, max_nodes: 10}
finance: {discount_rate: 0.08, fiscal_year_start_month: 4, shortfall_price: 2}
