"""Requests through a pool of replicas, as the engine schedules them."""

from fleetplan.simulation.kernel.server import Server
from fleetplan.simulation.kernel.state import make_requests
from fleetplan.simulation.runs import Run, run_closed_loop, run_open_loop
from fleetplan.simulation.servers import build_server

__all__ = ["Run", "Server", "build_server", "make_requests", "run_closed_loop", "run_open_loop"]
