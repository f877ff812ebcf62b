"""Limits on a scenario, each well above real use, so that a slip is refused and not planned."""

from fleetplan.units import SECONDS_PER_DAY

MOST_BANDS = 100
MOST_NODE_TYPES = 50
MOST_OWN_GPUS = 50
MOST_OFFERS = 100  # of one node type
MOST_HOLDINGS = 1000  # likewise
MOST_SLOS = 20  # of one band
MOST_PRECISIONS = 30
MOST_FUTURES = 30
MOST_PROVIDERS = 30
MOST_QUARTERS = 80
LONGEST_TERM_QUARTERS = 400
MOST_ORDER_NODES = 1_000_000
MOST_FORECAST_ROWS = 50_000
MOST_RPS = 1_000_000
MOST_TOKENS = 20_000_000  # twice the longest context that any model claims
MOST_CV = 100
MOST_PRIORITY = 32_767  # the simulator holds it in 16 bits
MOST_SAMPLES = 128
MOST_LOG_REQUESTS = 100_000_000  # held in memory, at 16 bytes each
MOST_FOLLOWED_REQUESTS = 5_000_000  # of a log whose prefix cache is simulated
MOST_BLOCK_HASHES = 20_000_000  # likewise; following them takes about 1 GB
LONGEST_LOG_DAYS = 1000
LONGEST_STATED_TICK_S = SECONDS_PER_DAY  # that of a log which has only dates
MOST_USERS = 10_000_000  # of one band at once; the simulator follows each
MOST_OPEN_SESSIONS = 1_000_000  # of one band at once; a run takes 26 requests for each
MOST_TURNS = 10_000
LONGEST_THINK_S = SECONDS_PER_DAY
