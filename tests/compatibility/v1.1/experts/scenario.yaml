version: 1
name: Experts across nodes, stored with release 1.1
model: deepseek-ai/DeepSeek-R1
engine: {name: vllm, profile: profile.yaml, max_num_batched_tokens: 2048}
tp: [8]
ep: [16]
node_types:
  - {name: hgx, gpu: h100-sxm, gpus: 8, fabric: infiniband, price_per_gpu_hour: 2.5}
resilience: {detection_s: auto}
bands:
  - {name: chat, peak_rps: 2, input_tokens: 1000, output_tokens: 32, slo: {percentile: 90, ttft_ms: 4000}}
