"""Keys that people try, for which a scenario has another key or none."""

from fleetplan.scenario.demand import SEAT_WORDS, SEATS_REASON, UNITS_FIX

SEVERAL_SITES = "planning for several sites"
NOT_MODELLED = {
    r"swap_space|(cpu|weights?)_offload": "offload of weights or of running requests",
    r"disagg|kv_transfer|prefill_(pool|node|worker)": "disaggregated prefill",
    r"^(sites|regions?|data_?cent(er|re)s)$|multi_(site|region)": SEVERAL_SITES,
}

_UNKNOWN = "is not a known key"

_QUOTE_TERMS = {
    r"(one_?time|set_?up|install(ation)?|shipping|freight)_(costs?|fees?|charges?)$|^nre$": (
        _UNKNOWN,
        "add it to the offer's one_off_cost, which is paid once for each order",
    ),
    r"(^|_)(tax|taxes|vat|gst)(_|$)": (_UNKNOWN, "give the offer a tax_rate, as in tax_rate: 8%"),
    r"(volume|bulk|quantity|tiered)_(discount|pric)|price_(breaks?|tiers?)|discount_tiers?": (
        _UNKNOWN,
        "give the offer discounts, as in discounts: [{from_nodes: 8, share: 6%}]",
    ),
    r"down_?payment|pre_?payment|payment_terms": (
        _UNKNOWN,
        "give a purchase a deposit, as in deposit: 30%, or a reservation its upfront_per_node",
    ),
    r"^(lead|delivery)_time|^delivery(_weeks)?$": (
        _UNKNOWN,
        "give the offer lead_weeks or lead_quarters",
    ),
    r"(annual|yearly)_budget": (_UNKNOWN, "write finance: {budget_per_year: ...}"),
    r"^colo(cation)?(_|$)": (_UNKNOWN, "write site: {price_per_kw_month: ...}"),
    r"valid_(until|through|to|for)|^expir": (
        "a quote's expiry is not modelled",
        "remove the key; to end the offer, give it changes: [{period: 2027Q2, max_nodes: 0}]",
    ),
    r"contingency": (
        "a contingency is not modelled",
        "remove the key, and lower the budget by what you keep back",
    ),
    r"^(loan|financing|lease|interest_rate)": (
        "borrowing is not modelled",
        "write a lease as a reserve offer; finance.discount_rate is what money costs you",
    ),
}
REFUSED_KEYS = {
    SEAT_WORDS: (SEATS_REASON, UNITS_FIX),
    **_QUOTE_TERMS,
    r"time_of_day|auto_?scal|diurnal|hourly|scale_to_zero|off_peak": (
        "time-of-day scaling is planned from the bands' profiles",
        "give each band a profile, and a rent offer billing: hourly",
    ),
    r"speculat|draft_model|spec_decod|eagle|medusa": (
        "speculative decoding is set under engine.speculative",
        "write it as {method: eagle3, draft_tokens: 3, acceptance_length: ...}",
    ),
    r"beam": ("beam search is a setting of a band", "give the band its beam_width"),
    r"kv_(cache_)?offload|^offload|lmcache": (
        "KV offload is a setting of a node type",
        "give it host_cache_gib, and the band a session or prefix_hit_rate: auto",
    ),
    **{
        pattern: (f"{feature} is not modelled", "remove the key; the plan does without it")
        for pattern, feature in NOT_MODELLED.items()
    },
}
"""By a pattern for the key: why it is refused, and the fix."""
