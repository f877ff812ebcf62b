# The example that `make demo` plans: two bands of a 70B model over a year. Prices are illustrative.
version: 1
name: Example
model: meta-llama/Llama-3.3-70B-Instruct
precisions: [fp16, fp8-kv8]
node_types:
  - {name: hgx, gpu: h100-sxm, gpus: 8, price_per_gpu_hour: 3.00}
  - {name: nvl, gpu: h100-nvl, gpus: 4, price_per_gpu_hour: 2.60}
bands:
  - name: chat
    peak_rps: 30
    mean_rps: 12
    input_tokens: {p50: 400, p95: 1500, max: 3000}
    output_tokens: {p50: 180, p95: 600, max: 2048}
    slo: {ttft_ms: 1000, tpot_ms: 50}
  - name: retrieval
    peak_rps: 5
    mean_rps: 2
    input_tokens: {p50: 3500, p95: 8000, max: 16000}
    output_tokens: {p50: 350, p95: 900, max: 2048}
    slo: {percentile: 95, ttft_ms: 3000, tpot_ms: 60}
forecast: {start: 2027Q1, quarters: 4, growth_per_quarter: 25%}
