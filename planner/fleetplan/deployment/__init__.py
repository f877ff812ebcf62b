"""From a plan to hardware: commands, manifests, routes, and the benchmark that accepts it."""
