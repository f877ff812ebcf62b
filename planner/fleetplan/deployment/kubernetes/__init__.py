"""The Kubernetes objects that run a plan, with each replica on the node that was planned."""
