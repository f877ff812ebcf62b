version: 1
name: A day on a quote, stored with release 1.1
model: meta-llama/Llama-3.1-8B-Instruct
engine: {name: vllm, max_num_batched_tokens: 2048, trust_remote_code: true}
precisions:
  - {name: fp8, quality: 81.2, quality_of_16_bits: 82}
tp: [1]
demand_factor: 1.1
day: {time_zone: Europe/Paris, levels: 2}
gpus:
  - {name: our-card, like: h100-sxm, bf16_tflops: 800, fp8_tflops: 1600, fp4_tflops: 0, int8_tops: 1600, bandwidth_tb_s: 3.0, memory_gib: 79, power_w: 600, link: pcie, products: [Our-Card]}
holdings_as_of: 2027Q1
node_types:
  - name: pair
    gpu: our-card
    gpus: 2
    power_kw: 2
    rack_units: 2
    holdings:
      - {count: 1, offer: quote, ordered: 2026Q4, first_period: 2027Q1, purchase_price_per_node: 58000, balance_per_node: 40000, resale_per_node: 3000}
      - {count: 1, offer: year, last_period: 2027Q1, price_per_node_month: 3100, upfront_per_node: 500}
    offers:
      - {name: burst, kind: rent, billing: hourly, price_per_gpu_hour: 3.5, ready_minutes: 6, max_nodes: 20}
      - {name: year, kind: reserve, price_per_node_month: 3000, term_quarters: 4}
      - {name: quote, kind: buy, purchase_price_per_node: 60000, life_years: 4, lead_weeks: 10, discounts: [{from_nodes: 2, share: 0.06}], one_off_cost: 4000, tax_rate: 0.08, deposit: 0.3}
bands:
  - name: chat
    peak_rps: 90
    profile: [2, 2, 2, 2, 2, 2, 2, 2, 10, 10, 10, 10, 10, 10, 10, 10, 2, 2, 2, 2, 2, 2, 2, 2]
    input_tokens: {p50: 1500, p95: 3000, max: 4000}
    output_tokens: {p50: 16, p95: 40, max: 64}
    length_correlation: 0.3
    slo: {percentile: 90, ttft_ms: 800, tokens_per_second: 20}
  - {name: nightly, requests_per_day: 200000, deadline_hours: 24, input_tokens: 2000, output_tokens: 16}
  - {name: search, peak_rps: 0.2, input_tokens: 200, output_tokens: 8, beam_width: 4, slo: {percentile: 90, e2e_ms: 8000}}
forecast: {file: forecast.csv, start: 2027Q1, after: steady, lengths_as_of: 2026Q4, actuals: actuals.csv}
futures:
  - {name: base, probability: 0.7}
  - {name: high, probability: 0.3}
resilience: {lose: node, reschedule_s: 80}
site: {racks: 2, max_kw_per_rack: 17, units_per_rack: 40, price_per_kw_month: 180, price_per_kwh: 0.12, pue: 1.25}
finance: {budget_per_year: 900000, spent_this_year: 10000, fiscal_year_start_month: 7, shortfall_price: 2}
api_prices:
  - {name: provider, price_per_million_input_tokens: 0.05, price_per_million_output_tokens: 0.08}
