"""Size LLM inference fleets.

    import fleetplan

    plan = fleetplan.plan("scenario.yaml", ["bands.chat.peak_rps=30"])
    fleetplan.tables(plan)["quarters"]

The names in `__all__`, which `__init__.pyi` lists, are the public API. Every submodule is private.
"""

import lazy_loader

# So that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
