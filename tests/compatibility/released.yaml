# What the user docs of 1.0.0 and 1.1 show. docs/compatibility.md says when this list may change.
commands:
  accept: --period --pool --band --sent
  bands: >-
    -o --edges --by --summary --force --time-column --input-column --output-column --time-unit
    --tick-s --time-zone --prometheus --since --until --match --input-tokens --output-tokens
    --rate-per --id-column --session-column --counts --cached-tokens --reasoning-tokens
    --rest-of-total --requests --session-gap-s
  calibrate: >-
    -o --model --gpu --precision --tp --pp --replicas --concurrency --rate --ep --fabric --node-gpus
    --engine --gpu-memory-utilization --max-num-batched-tokens --max-num-seqs --length-cv
    --arrival-cv --prefix-hit-rate --spec-method
  capacity: --fleet --budget --period --set --time-limit --threads --no-cache
  catalog: ""
  compare: --by --quick --set --time-limit --gap --threads --no-cache --if -o
  diff: ""
  drill: >-
    --event --factor --duration-s --drain-s --fleet --period --seed --set --threads --no-cache
    --hour
  envelope: >-
    --model --gpu --band --node-type --precision --tp --pp --input-tokens --output-tokens --rps
    --ttft-ms --tpot-ms --percentile --set --threads --no-cache --engine --fabric --ep
  explain: --why-not --quick --period --set --time-limit --gap --threads --no-cache
  export: -o --period --replicas
  fit: >-
    --model --gpu --precision --tp --pp --profile --ep --fabric --node-gpus --engine
    --gpu-memory-utilization --max-model-len --max-num-batched-tokens --max-num-seqs
  init: ""
  plan: -o --set --solver --time-limit --gap --threads --no-cache --export-model --period
  predict: -o --profile --gpu
  refit: -o --plot --later
  report: -o
  roll: -o --to --set
  schema: --markdown
  size: >-
    --rps --input-tokens --output-tokens --ttft-ms --tokens-per-second --tpot-ms --percentile
    --length-cv --arrival-cv --mean-rps --servers-down --precision --gpu --gpus-per-server --fabric
    --price-per-gpu-hour --engine -o --time-limit --threads --no-cache
  verify: >-
    --fleet --period --seed --length --trace --time-column --input-column --output-column
    --time-unit --tick-s --set --threads --no-cache --id-column --session-column --counts
    --cached-tokens --reasoning-tokens --rest-of-total --requests --session-gap-s
python: # with the keywords shown
  InputError: ""
  Options: solver time_limit_s gap threads cache on_progress
  Plan: ""
  accept: ""
  bands: edges prometheus since output
  calibrate: gpu
  capacity: budget
  catalog_table: ""
  compare: by cases
  diff: ""
  drill: ""
  envelope: ""
  explain: why_not
  export: period replicas
  fit: ""
  load_plan: ""
  load_scenario: ""
  plan: ""
  predict: ""
  prediction_errors: ""
  report: ""
  roll: to
  size: rps input_tokens output_tokens
  tables: ""
  verify: seed
  write_comparison: ""
  write_plan: ""
  write_profile: ""
json: # by command, at any depth
  plan job.yaml: >-
    status candidates reasons cost total lower_bound gap cash committed_after_horizon periods
    demand_rps capacity_rps nodes pools placement checks gpu_steps band_costs orders ready
    alternatives runway break_even risk margin_cost scenario rejected warnings routing_policy
    evidence margin missing_evidence assumed
  verify plan.json: >-
    pass checks value limit activity queue_p50_ms queue_p99_ms prefill_tokens_per_s
    decode_tokens_per_s goodput_rps preemptions_per_thousand_requests refused_share
    resident_tokens active_sequences p50 p99 prefix_hit_rate
  diff plan.json plan.json: changed
  capacity plan.json: multiple most_rps fleet
  drill plan.json: runs
  compare job.yaml: options like_for_like ranking survives
